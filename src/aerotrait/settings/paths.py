"""Where things live in a project, relative to its root. dvc.yaml names the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
EXPECTATIONS = Path("expectations")

FLIGHTS = Path("data/flights")
PLOTS = Path("data/plots")
RECORDS = Path("data/records")
INPUTS = (FLIGHTS, PLOTS, RECORDS)
SIMULATED = "simulated"  # in each of them, the folder that the simulators write

PREPARED = Path("data/prepared.json")
PLAN = Path("data/plan")
VALIDATED = Path("data/validated")
FEATURES = Path("data/features")
SAMPLES = Path("data/samples")
DOUBTFUL = SAMPLES / "doubtful.parquet"
TRIAL_CLIPS = Path("data/scenes/trials")
PARCEL_CLIPS = Path("data/scenes/parcels")

TRAINED = Path("models/trained")
REGISTRY_COPY = Path("models/registry")
RESOLVED = Path("models/resolved")
STANDING = RESOLVED / "experiments.standing.json"  # no map can have this name

OUTPUTS = Path("outputs")
EXPERIMENTS = OUTPUTS / "experiments"
MAPS = OUTPUTS / "maps"
TRIALS = OUTPUTS / "trials"
SELECTIONS = OUTPUTS / "selections"
# Inside the folder of a trial, map or selection: what later stages read.
ANALYSIS = Path("analysis")
SUMMARY = ANALYSIS / "summary.json"
ABOUT_MAP = Path("map.json")
UNUSED_RECORDS = OUTPUTS / "unused_records.csv"
FLIGHT_REVIEWS = OUTPUTS / "flights"
CHECK = OUTPUTS / "check"
ALIGN = OUTPUTS / "align"
EXPORT = OUTPUTS / "export"
METRICS = OUTPUTS / "metrics.json"
REPORT = OUTPUTS / "report.html"
WORKBOOK = OUTPUTS / "results.xlsx"
REPORT_FILES = OUTPUTS / "report"
VERDICTS = REPORT_FILES / "verdicts.json"
TOP_VARIETIES = REPORT_FILES / "top_varieties.json"
DVC_PLOTS = OUTPUTS / "plots"

CACHE = Path(".aerotrait")
RECALLED = CACHE / "recalled"
