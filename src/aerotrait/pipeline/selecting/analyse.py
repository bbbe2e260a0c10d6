"""The `analyse` stage: a trial's varieties, by its field books and by its flights alone."""

import logging

from aerotrait.core.errors import about, listing
from aerotrait.core.files import replacing, write_json
from aerotrait.field.tables.headings import variety_tag
from aerotrait.settings import paths
from aerotrait.settings.plans import AnalysisPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def analyse_trial(project: ProjectFolder, name: str) -> None:
    plan = AnalysisPlan.read(project, name)
    tags = plan.trial.trial.plot_tags()
    with about(f"Trial {name}"), replacing(project / paths.TRIALS / name) as draft:
        if variety_tag(tags):
            # A trial without varieties does not wait for these imports.
            from aerotrait.pipeline.selecting.trial_files import write_trial

            found = write_trial(project, plan, draft)
        else:
            others = f" (they have {listing(tags)})" if tags else ""
            absent = f"The plots of {name} have no tag called variety{others}. To compare "
            absent += "varieties, name their column: `tags: {variety: COLUMN}` under `plots`."
            found = {"lines": [], "cautions": [], "absent": absent}
        write_json(found, draft / paths.SUMMARY)
    for line in found["cautions"]:
        log.warning("%s", line)
    if "absent" in found and tags:
        log.info("%s", found["absent"])
