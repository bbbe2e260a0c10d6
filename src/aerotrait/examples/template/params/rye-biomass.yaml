# SIMULATED example: the biomass of rye cover crops, from quadrats to drone to Sentinel-2. Four
# farms are flown and cut, and a fifth is only mapped. Its accuracy says nothing about real fields.
# For your own data, delete `simulate` and change the files below.
# A comment that starts with "paper:" is the study's own setting, to replace the line above it.
seed: 42

simulate:
  rye-biomass: {fields: 20, measured: 200, resolution_m: 0.25}

trials:
  spring:
    plots:
      file: data/plots/simulated/rye-biomass/quadrats.csv
      id: quadrat
      crs: EPSG:32617
      size_m: 0.5
      tags: {field: field}
    records: [{file: data/records/simulated/rye-biomass/cuts.csv, id: quadrat}]

flights:
  farm_a: {date: "2022-04-05"}
  farm_b: {date: "2022-04-19"}
  farm_c: {date: "2022-05-03"}
  farm_d: {date: "2022-05-17"}

scenes:
  sentinel2:
    folder: data/flights/simulated/rye-biomass/sentinel2  # or stac: ADDRESS
    indices: rye-biomass  # BGratio, NGRDI and NDRE
    rededge: B06

traits:
  biomass: {unit: g/m², range: [0, 5000], repeated: true}

features:
  indices: rye-biomass
  statistics: of_means

defaults:
  flights:
    trial: spring
    multispectral: data/flights/simulated/rye-biomass/{flight}/multispectral.tif
    dsm: data/flights/simulated/rye-biomass/{flight}/dsm.tif
    levelling: always  # no flight over bare soil: the lowest points are the ground
  experiments:
    trait: biomass
    # A forest and XGBoost under Bayesian tuning, in five folds of fields with three inside each.
    study: rye-biomass
    groups: {study: [vi, texture]}
    # Quick: these keys replace the study's. Delete them, up to "End of quick", for its full search.
    algorithms: [{random_forest: {settings: {n_estimators: 60}}}, {xgboost: {settings: {n_estimators: 100}}}]
    tuning: {method: tpe, trials: 8}
    bound_features: true
    # End of quick.

experiments:
  drone: {groups: {study: [vi, height_mean]}}
  satellite: {scenes: sentinel2}
  upscaled:
    scenes: sentinel2
    labels:
      experiment: drone
      boundaries: {file: data/plots/simulated/rye-biomass/fields.geojson, id: field}
      pixels: all
      # paper: pixels: quadrats
      cells_per_side: 4  # of the drone's map, averaged in each pixel
      # paper: cells_per_side: 20

scene_maps:
  county:
    parcels: {file: data/plots/simulated/rye-biomass/fields.geojson, id: field, buffer_m: 5}
    between: ["2022-04-25", "2022-05-10"]
