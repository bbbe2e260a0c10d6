# SIMULATED example: chlorophyll (SPAD) in a nitrogen trial of winter wheat, flown at two stages
# and from two altitudes. Its accuracy says nothing about real fields.
# For your own data, delete `simulate` and change the files, dates and columns below.
# A comment that starts with "paper:" is the study's own setting, to replace the line above it.
seed: 42

simulate:
  wheat-spad: {rows: 12, ranges: 6, measured: 72, resolution_m: 0.02}
  # paper: wheat-spad: {rows: 12, ranges: 6, measured: 72, resolution_m: 0.0106}

trials:
  simulated:
    plots:
      file: data/plots/simulated/wheat-spad/plots.geojson
      id: plot
      tags: {variety: variety, nitrogen: nitrogen, method: method, block: block}
    records: [{file: data/records/simulated/wheat-spad/field_book.csv, id: plot}]

defaults:
  flights:
    trial: simulated
    multispectral:
      file: data/flights/simulated/wheat-spad/{stage}_{altitude}.tif
      bands: [blue, green, red, rededge, nir]
    # Optional: points of known class, which give the mask's accuracy and kappa.
    mask: {reference: {file: "data/records/simulated/wheat-spad/{stage}_points.geojson"}}

flights:
  green-up-20m: {date: "2023-02-20", tags: {stage: green-up, altitude: 20m}}
  green-up-40m: {date: "2023-02-20", tags: {stage: green-up, altitude: 40m}}
  jointing-20m: {date: "2023-03-20", tags: {stage: jointing, altitude: 20m}}
  jointing-40m: {date: "2023-03-20", tags: {stage: jointing, altitude: 40m}}

traits:
  spad: {column: SPAD, unit: SPAD, range: [0, 100]}

features:
  mask: {method: threshold, vegetation: ndvi, soil: ndwi, shadow: osavi}
  indices: wheat-spad  # 17 indices, which with the 5 bands are the study's 22 variables
  statistics: [mean, of_means]

experiments:
  spad:
    # Three selectors by four algorithms, on the plot's mean bands and their indices. 80/20, with
    # five folds inside the 80. All four flights of a plot stay on one side.
    study: wheat-spad
    # Quick: these keys replace the study's. Delete them, up to "End of quick", for its full search.
    selectors:
      cfs: {measure: symmetric_uncertainty}
      pearson: {counts: cfs, measure: symmetric_uncertainty}  # as many as CFS keeps
      rfe: {counts: [8, 16]}
    algorithms:
      elastic_net: {}
      random_forest: {settings: {n_estimators: 40}, space: {min_samples_leaf: [1, 4]}}
      neural_network: {settings: {hidden_layer_sizes: [8], max_iter: 60}, space: {alpha: [1, 10]}}
      xgboost: {settings: {learning_rate: 0.1}, space: {n_estimators: [30, 60]}}
    bound_features: true
    # End of quick.
    treatments: [nitrogen, variety]  # what the model is meant to see, so skill is across them
    repeat_over: [stage, altitude]  # also search within each stage, each altitude and each pair

maps:
  40m: {flights: {altitude: 40m}, models: [spad]}
