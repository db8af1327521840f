"""The survey of a box that is there only for another's imports."""

from collections.abc import Collection
from dataclasses import replace

from vendorbox.project.manifest.builds import Build
from vendorbox.project.manifest.editing import NOT_COMPILED_YET
from vendorbox.survey.builds import AT_IMPORT, BuildEntry, SuggestedBuilds
from vendorbox.survey.needs import dependencies_of
from vendorbox.survey.repo_files import folder_of
from vendorbox.survey.survey import Survey


def imports_of(found: Survey, tops: Collection[str]) -> list[str]:
    """The modules below these top-level names that a repo's model imports, or else that any of its files does."""
    of_model = [each.module for each in found.model_closure.outside]
    of_all = [use.module for module in found.graph.modules.values() for use in module.uses]
    below = ([each for each in modules if each.partition(".")[0] in tops] for modules in (of_model, of_all))
    return next(filter(None, below), [])


def as_a_library(found: Survey, imported: Collection[str], folder: str, earlier: Build | None) -> Survey:
    """A survey with no model, and with only the packages that the `imported` modules need.

    `folder` is that of the setup script which an installer would have run. `earlier` is another release's build.
    """
    places = filter(None, (found.graph.locate("setup.py", module) for module in imported))
    closure = found.graph.closure(file for each in places for file in each.files)
    built = [name.partition(".")[0] for script in found.builds.scripts for name in script.names]
    dependencies = dependencies_of(closure.outside, {*found.top_level, *built}, found.stated)
    return replace(
        found,
        dependencies=dependencies,
        builds=_builds(found.builds, folder, earlier),
        models=(),
        model_closure=closure,
        trainers=(),
        silent=(),
        notes=(),
    )


def _builds(builds: SuggestedBuilds, folder: str, earlier: Build | None) -> SuggestedBuilds:
    is_deferred = earlier is None or earlier.compiles_nothing
    entries: list[BuildEntry] = []
    for script in (each for each in builds.scripts if folder_of(each.path) == folder):
        keys = {"setup": script.path, "args": script.arguments(), "env": script.switches(), "deferred": is_deferred}
        for chosen in (each for each in (earlier.setups if earlier else ()) if each.setup == script.path):
            keys |= {"env": {**script.switches(), **chosen.env}, "skip": list(chosen.skip)}
        entries.append({key: value for key, value in keys.items() if value})
    remark = f"{NOT_COMPILED_YET}: `smoke --fix` takes `deferred` out when a check calls one, and so can you"
    at_import = [AT_IMPORT] if AT_IMPORT in builds.entries and not entries else []
    return SuggestedBuilds([*entries, *at_import], [remark] if entries and is_deferred else [], builds.scripts)
