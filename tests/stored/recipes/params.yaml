# SIMULATED: every file under data/ was made up by tests/stored/make.py in aerotrait's repository.
seed: 7

trials:
  north:
    plots: {file: data/plots/plots.geojson, id: plot, tags: {block: block}}
    records: [{file: data/records/harvest.csv, id: plot}]

flights:
  july:
    trial: north
    date: "2024-07-01"
    multispectral: {file: data/flights/july/multispectral.tif, bands: [green, red, rededge, nir]}
    rgb: data/flights/july/rgb.tif
    mask: {thresholds: {ndvi: 0.3, gli: 0.0}}

traits:
  yield: {unit: t/ha, range: [0, 20], repeated: false, missing: [-9], better: higher}
  lodging: {classes: {none: [1], some: [2], flat: [3]}, repeated: false}

features:
  indices: [ndvi]
  descriptors: [green, gli]
  statistics: [mean]
  mask: {method: threshold, layers: {rgb: threshold}}
  texture: {layers: [grey, nir], levels: 16, ranges: {nir: [0, 0.7]}}

defaults:
  experiments:
    groups: {all: [vi, rgb, "texture_*_contrast*"]}
    validation: {scheme: spatial, folds: 3, beside: []}
    ensemble_size: 20
    ensemble_margin: 100  # every candidate becomes a member
    explain: false

experiments:
  yield:
    selectors: [{pearson: {counts: [4]}}]
    explain: {repeats: 2, samples: 10}
    algorithms:
      - weighted_ridge
      - weighted_gp
      - extra_trees: {settings: {n_estimators: 3}}
      - knn: {settings: {weights: distance}}
      - ridge: {tuning: grid, space: {alpha: {low: 0.1, high: 10.0, log: true, points: 2}}}
      - aerotrait.modelling.kernels.GaussianProcess
      - aerotrait.modelling.estimators.CappedPLS
  lodging:
    algorithms: [weighted_logistic, {knn: {settings: {weights: distance}}}]
  own: {trait: yield, algorithms: [own_estimator.Damped]}

maps:
  field: {models: [yield/1, lodging/1, own/1], recalibrate: false}
