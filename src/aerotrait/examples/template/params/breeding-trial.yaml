# SIMULATED example: a yield trial of 81 wheat lines and three checks in two replicates, on soil
# that gets better across the field. It is flown five times, and 100 of its 168 plots are measured.
# Its accuracy says nothing about real fields. For your own data, see `aerotrait add`.
seed: 42

simulate:
  breeding-trial: {rows: 21, ranges: 8, replicates: 2, measured: 100, resolution_m: 0.06}

trials:
  simulated:
    sown: "2025-04-10"
    plots:
      file: data/plots/simulated/breeding-trial/plots.geojson
      id: plot
      tags: {variety: variety, rep: rep, row: row, column: column}
    records: [{file: data/records/simulated/breeding-trial/field_book.csv, id: plot}]

defaults:
  flights:
    trial: simulated
    multispectral:
      file: data/flights/simulated/breeding-trial/{flight}/multispectral.tif
      bands: [blue, green, red, rededge, nir]
    dsm: {file: "data/flights/simulated/breeding-trial/{flight}/dsm.tif"}
  experiments:
    algorithms: [ridge, plsr]  # to be quick; without this line, more are compared

flights:
  day30: {date: "2025-05-10"}
  day45: {date: "2025-05-25"}
  day60: {date: "2025-06-09"}
  day75: {date: "2025-06-24"}
  day90: {date: "2025-07-09"}

traits:
  yield: {column: YLD, unit: t/ha, range: [0, 15]}
  height: {column: HT, unit: cm, range: [20, 150], better: lower}

experiments:
  yield: {}
  height: {}

maps:
  season: {}

selections:
  advance:
    traits: {yield: 3, height: 1}
    checks: [CHECK-A, CHECK-B, CHECK-C]
    keep: 10
