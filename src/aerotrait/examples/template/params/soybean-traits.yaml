# SIMULATED example: chlorophyll (SPAD) and plant height for every plot of a soybean nursery, from
# one flight and a sample of measured plots. Its accuracy says nothing about real fields.
# For your own data, delete `simulate` and change the files below.
# A comment that starts with "paper:" is the study's own setting, to replace the line above it.
seed: 42

simulate:
  soybean-traits: {rows: 20, ranges: 20, replicates: 2, measured: 120}
  # paper: soybean-traits: {rows: 78, ranges: 80, measured: 234, resolution_m: 0.014}

trials:
  simulated:
    plots:
      file: data/plots/simulated/soybean-traits/plots.geojson
      id: plot
      tags: {variety: line, rep: rep}
    records: [{file: data/records/simulated/soybean-traits/field_book.csv, id: plot}]

flights:
  march:
    trial: simulated
    date: "2024-03-15"
    multispectral:
      file: data/flights/simulated/soybean-traits/multispectral.tif
      bands: [green, red, rededge, nir]
    rgb: {file: data/flights/simulated/soybean-traits/rgb.tif}
    dsm: {file: data/flights/simulated/soybean-traits/dsm.tif}

traits:
  spad: {column: SPAD, unit: SPAD, range: [0, 100]}
  height: {column: PH, unit: cm, range: [0, 150]}

defaults:
  experiments:
    # Six algorithms on the groups G1 to G6, in five nested blocks. G5 and G6 use absolute
    # elevation, which does not carry over to other flights.
    study: soybean-traits
    # Quick: these keys replace the study's. Delete them, up to "End of quick", for its full search.
    algorithms:
      [plsr, bayesian_ridge, {svr: {scale_target: false}}, random_forest, extra_trees, xgboost]
    bound_features: true
    # End of quick.

experiments:
  spad: {trait: spad, flights: [march]}
  height: {trait: height, flights: [march]}

maps:
  march: {flights: [march], models: [spad, height]}

selections:
  greenest:
    traits: {spad: 1, height: {weight: 0, max: 55}}
    checks: [L001, L002]
    keep: 0.1
