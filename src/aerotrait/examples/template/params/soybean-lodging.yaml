# SIMULATED example: four classes of lodging in a soybean yield trial, from the texture of one RGB
# mosaic. Three plots in four stand upright. Its accuracy says nothing about real fields.
# For your own data, delete `simulate` and change the files, dates and columns below.
# A comment that starts with "paper:" is the study's own setting, to replace the line above it.
seed: 42

simulate:
  soybean-lodging: {rows: 36, ranges: 36, measured: 1266, resolution_m: 0.06}
  # paper: soybean-lodging: {rows: 36, ranges: 36, measured: 1266, resolution_m: 0.02}

trials:
  simulated:
    # No plot layer? `aerotrait grid` draws one from the field's four corners.
    plots: {file: data/plots/simulated/soybean-lodging/plots.geojson, id: plot}
    records: [{file: data/records/simulated/soybean-lodging/field_book.csv, id: plot}]

flights:
  august:
    trial: simulated
    date: "2019-08-29"
    rgb: {file: data/flights/simulated/soybean-lodging/rgb.tif}

traits:
  lodging:
    column: LODG  # 1 (erect) to 5 (flat), in halves
    classes: {none: [1, 1.5], medium: [2, 2.5], high: [3, 3.5], severe: [4, 4.5, 5]}

features:
  mask: chan_vese
  texture: {layers: grey}  # Haralick's 14 features

experiments:
  lodging:
    # Four algorithms, with each of four resamplers of the training rows and with none. 80/20
    # within each class, with five folds inside the 80.
    study: soybean-lodging
    # Quick: these keys replace the study's. Delete them, up to "End of quick", for its full search.
    selectors:
      rfe: {counts: 12}
    algorithms:
      xgboost: {settings: {n_estimators: 30, learning_rate: 0.2}, tuning: {method: tpe, trials: 3}}
      random_forest: {settings: {n_estimators: 40}, space: {min_samples_leaf: [1, 5]}}
      knn: {settings: {n_neighbors: 3}}
      neural_network: {settings: {hidden_layer_sizes: [16], alpha: 1, max_iter: 80}}
    bound_features: true
    # End of quick.

maps:
  august: {flights: [august], models: [lodging]}
