# Settings belong in params.yaml; this file is the same in every project.
#
# Each stage depends on its own plan in data/plan, which holds its settings and the digests of its
# inputs and code. Outputs are `persist`, so that a stage that fails leaves the last results whole.

vars:
  - {simulate: {}, trials: {}, flights: {}, scenes: {}, experiments: {}, maps: {}, scene_maps: {}}
  - {selections: {}}

stages:
  prepare:
    desc: Check params.yaml, and put new input files under version control.
    cmd: aerotrait stage prepare
    always_changed: true
    outs:
      - data/prepared.json: {persist: true}

  simulate:
    foreach: ${simulate}
    do:
      desc: Write the inputs of a simulated example.
      cmd: aerotrait stage simulate ${key}
      deps:
        - data/prepared.json
      outs:
        - data/flights/simulated/${key}
        - data/plots/simulated/${key}
        - data/records/simulated/${key}

  scan:
    desc: Write a plan for each trial, flight, experiment and map.
    cmd: aerotrait stage scan
    always_changed: true
    deps:
      - data/prepared.json
      - data/flights
      - data/plots
      - data/records
    outs:
      - data/plan: {persist: true}

  validate:
    foreach: ${trials}
    do:
      desc: Read a trial's field books and validate them with Great Expectations.
      cmd: aerotrait stage validate ${key}
      deps:
        - data/plan/trials/${key}.json
      outs:
        - data/validated/${key}: {persist: true}

  extract:
    desc: Turn pixels into features for every plot, for each flight that has changed.
    cmd: aerotrait stage extract
    deps:
      - data/plan/flights
    outs:
      - data/features: {persist: true}
      - outputs/flights: {persist: true}

  clip:
    foreach: ${scenes}
    do:
      desc: Pin the Sentinel-2 scenes near each record and flight, and clip them to the trials.
      cmd: aerotrait stage clip ${key}
      deps:
        - data/plan/scenes/${key}.json
        - data/validated
      outs:
        - data/scenes/trials/${key}: {persist: true}

  gather:
    desc: Join records to features, in one table for each experiment.
    cmd: aerotrait stage gather
    deps:
      - data/plan/samples
      - data/validated
      - data/features
      - data/scenes/trials
    outs:
      - data/samples: {persist: true}
      - outputs/unused_records.csv: {persist: true}

  analyse:
    foreach: ${trials}
    do:
      desc: Estimate a trial's varieties from its field books and its flights.
      cmd: aerotrait stage analyse ${key}
      deps:
        - data/plan/analyses/${key}.json
        - data/samples/experiments.json  # only to run after the records and features are made
      outs:
        - outputs/trials/${key}: {persist: true}

  train:
    foreach: ${experiments}
    do:
      desc: Compare the candidates, log them to MLflow and refit the winner.
      cmd: aerotrait stage train ${key}
      deps:
        - data/plan/experiments/${key}.json
        - data/samples/${key}
      outs:
        - models/trained/${key}: {persist: true}
        - outputs/experiments/${key}: {persist: true}

  register:
    desc: Register new models, and look up the versions that each map uses.
    cmd: aerotrait stage register
    always_changed: true
    deps:
      - data/plan
      - data/samples
      - models/trained
    outs:
      - models/registry: {persist: true}
      - models/resolved: {persist: true}

  score:
    foreach: ${maps}
    do:
      desc: Apply registered models to every plot.
      cmd: aerotrait stage score ${key}
      deps:
        - data/plan/maps/${key}.json
        - models/resolved/${key}.json
      outs:
        - outputs/maps/${key}: {persist: true}

  clip_parcels:
    foreach: ${scene_maps}
    do:
      desc: Pin the Sentinel-2 scenes of a period, and clip them to the parcels.
      cmd: aerotrait stage clip_parcels ${key}
      deps:
        - data/plan/parcels/${key}.json
      outs:
        - data/scenes/parcels/${key}: {persist: true}

  score_parcels:
    foreach: ${scene_maps}
    do:
      desc: Apply registered satellite models to every scene and parcel.
      cmd: aerotrait stage score_parcels ${key}
      deps:
        - data/plan/scene_maps/${key}.json
        - data/scenes/parcels/${key}
        - models/resolved/${key}.json
      outs:
        - outputs/maps/${key}: {persist: true}

  select:
    foreach: ${selections}
    do:
      desc: Combine trials and traits, and choose the varieties to keep.
      cmd: aerotrait stage select ${key}
      deps:
        - data/plan/selections/${key}.json
        - outputs/trials
        - outputs/maps
      outs:
        - outputs/selections/${key}: {persist: true}

  report:
    desc: Write the report, and sum up the accuracy of each experiment.
    cmd: aerotrait stage report
    deps:
      - data/plan
      - data/validated
      - data/samples
      - models/registry
      - models/resolved
      - outputs/unused_records.csv
      - outputs/experiments
      - outputs/maps
      - outputs/trials
      - outputs/selections
    outs:
      - outputs/report.html: {persist: true}
      - outputs/results.xlsx: {persist: true}
      - outputs/report: {persist: true}
      - outputs/plots: {persist: true}
    metrics:
      - outputs/metrics.json: {persist: true, cache: false}

plots:
  - outputs/plots/quantities: {template: scatter, x: observed, y: predicted}
  - outputs/plots/classes: {template: confusion, x: predicted, y: observed}
  - outputs/plots/candidates: {template: bar_horizontal, x: score, y: candidate, x_label: R² or kappa}
