# SIMULATED example: leaf area (LAI), photochemical reflectance (PRI) and the quantum yield of
# photosystem II in tea, at three elevations, under two kinds of farming, in four seasons.
# Its accuracy says nothing about real fields.
# For your own data, delete `simulate` and change the files, dates and columns below.
# A comment that starts with "paper:" is the study's own setting, to replace the line above it.
seed: 42

simulate:  # at each elevation, 7 plantations with 5 zones of 2 × 2 m
  tea-physiology: {rows: 5, ranges: 7, measured: 28, resolution_m: 0.04}
  # paper: tea-physiology: {rows: 5, ranges: 7, measured: 28, resolution_m: 0.008}

defaults:
  trials:
    perennial: true
    plots:
      file: data/plots/simulated/tea-physiology/{trial}.geojson
      id: plot
      tags: {plantation: plantation, farming: farming}
    records: [{file: "data/records/simulated/tea-physiology/{trial}.csv", id: plot}]
  flights:
    multispectral:
      file: data/flights/simulated/tea-physiology/{trial}_{season}/bands.tif
      bands: [blue, green, red, rededge, nir]
    rgb: {file: "data/flights/simulated/tea-physiology/{trial}_{season}/rgb.tif"}
  experiments:
    # Three rankings by eight algorithms, on colour and on multispectral features, in three folds
    # of zones. For new plantations, add validation: {group: plantation}.
    study: tea-physiology
    # Quick: these keys replace the study's. Delete them, up to "End of quick", for its full search.
    selectors:  # each keeps the fewest features that reach 95% of its best R²
      pearson: &ranking {choose: fewest, counts: [2, 5, 10, 20, 55]}
      mrmr: *ranking
      gra: *ranking
    algorithms:
      polynomial: {}
      plsr: {settings: {n_components: 5}}
      lasso: {}
      ridge: {}
      decision_tree: {}
      random_forest: {settings: {n_estimators: 50}}
      xgboost: {settings: {n_estimators: 50, learning_rate: 0.1}}
      lightgbm: {settings: {n_estimators: 50, learning_rate: 0.1}}
    bound_features: true
    # End of quick.
    errors_by: [season, [elevation, farming], [elevation, farming, season]]

trials:
  low: {tags: {elevation: low}}
  mid: {tags: {elevation: mid}}
  high: {tags: {elevation: high}}

flights:  # the study flew every month
  low-winter: {trial: low, date: "2021-01-15", tags: {season: winter}}
  low-spring: {trial: low, date: "2021-04-15", tags: {season: spring}}
  low-summer: {trial: low, date: "2021-07-15", tags: {season: summer}}
  low-autumn: {trial: low, date: "2021-10-15", tags: {season: autumn}}
  mid-winter: {trial: mid, date: "2022-01-15", tags: {season: winter}}
  mid-spring: {trial: mid, date: "2022-04-15", tags: {season: spring}}
  mid-summer: {trial: mid, date: "2022-07-15", tags: {season: summer}}
  mid-autumn: {trial: mid, date: "2022-10-15", tags: {season: autumn}}
  high-winter: {trial: high, date: "2023-01-15", tags: {season: winter}}
  high-spring: {trial: high, date: "2023-04-15", tags: {season: spring}}
  high-summer: {trial: high, date: "2023-07-15", tags: {season: summer}}
  high-autumn: {trial: high, date: "2023-10-15", tags: {season: autumn}}

traits:
  lai: {column: LAI, unit: m²/m², range: [0, 12]}
  pri: {column: PRI, range: [-0.2, 0.2]}
  phi_psii: {column: PhiPSII, range: [0, 1]}

features:
  mask:  # superpixels and Otsu's threshold, for each camera on its own
    method: slic
    vegetation: evi
    soil: rvi
    layers: {rgb: {method: slic, vegetation: rgbvi, soil: vari}}
  indices: tea-physiology
  descriptors: [tea-physiology, red, green, blue]
  statistics: mean

experiments: {lai: {}, pri: {}, phi_psii: {}}

maps:
  summer: {flights: {season: summer}}
