"""Failures of pip, uv, conda and git."""

from vendorbox.diagnosis.names import NO_MODULE, is_build_tool, is_no_distribution, is_torch, needs_wheel
from vendorbox.diagnosis.rules.rule import Rule

_PIP = "Could not find a version that satisfies the requirement "
_PIP_SUMMARY = "No matching distribution found for "
_NAME = r"(?P<name>[\w.-]+)"
_NOT_ON_INDEX = (
    _PIP + _NAME,
    _PIP_SUMMARY + _NAME,
    rf"Because {_NAME} was not found in the package registry",
    rf"there (?:is no version|are no versions) of {_NAME}",
)
_NETWORK_DOWN = (
    "NewConnectionError|ConnectTimeoutError|ReadTimeoutError|ProxyError|SSLError|Could not fetch URL|TLS/SSL"
    "|Temporary failure in name resolution|Network is unreachable|network was disabled|--no-index|Ignoring indexes"
)
_BUILD_ENVIRONMENT = r"pip-build-env-|/builds-v\d/|/build-env-|as a build dependency"
_INSTALLER_RUNS_SETUP = (
    r"build_meta\.py|_in_process\.py|pip-(?:install|req-build)-|pip-setuptools-caller|setup\.py egg_info"
    r"|Getting requirements to build \w+(?: \.\.\. error| did not|: finished with status 'error)"
    r"|The build backend returned an error|Preparing metadata \S+ (?:\.\.\. error|did not)"
)
_ISOLATION_IS_OFF = r"pip3? install [^'\n]{0,200}--no-build-isolation"

RULES = (
    Rule(
        cause="git-protocol",
        wordings=("unauthenticated git protocol", "git protocol on port 9418", "port 9418: Connection"),
    ),
    Rule(  # the host now leaves that port silent
        cause="git-protocol",
        wordings=(
            "fatal: unable to connect to",
            "fatal: read error: Connection reset",
            "fatal: unable to look up .*port 9418",
            "fatal: clone of 'git://",
        ),
        near="git://|port 9418",
    ),
    # No other transport of git's words it so.
    Rule(cause="git-protocol", wordings=(r"fatal: unable to connect to github\.com:",), unless="https://github"),
    Rule(cause=None, wordings=_NOT_ON_INDEX, near=_NETWORK_DOWN),
    Rule(cause="bad-requirement", wordings=_NOT_ON_INDEX, name=is_no_distribution),
    Rule(  # a local or development version, frozen from the author's own build
        cause="bad-requirement",
        wordings=tuple(
            rf"{start}[\w.-]+==(?:0\.0\.0\b|[\w.]+\+\w|[\d.]+dev)"
            for start in (_PIP, _PIP_SUMMARY, "there is no version of ")
        ),
        unless=r"from versions: .*\+(?:cu|cpu|rocm)",  # that index has such builds, though not for this Python
    ),
    Rule(
        cause="bad-requirement",
        wordings=(
            "Invalid requirement: ",
            "= is not a valid operator",
            "Couldn't parse requirement in",
            "CondaValueError: could not parse '",
            "no such comparison operator",
            r"RequirementParseError|InvalidRequirement: ",
            "'sklearn' PyPI package is deprecated",
            "You tried to install 'pytorch'",
            "You should install pytorch from",
            "Please install the 'scikit-image' package",
            "Distribution not found at: file:",
            r"Could not install packages due to an \w+: \[Errno 2\] No such file or directory: "
            r"'.*(?:/work|/croot/|conda-bld|feedstock|/tmp/build/|/ci\w*/|\.whl)",
            r"(?:ResolvePackageNotFound:|not available from current channels:)\s(?:\S+\n){0,20}?[\w.-]+==?[\w.]+=\w",
        ),
        unless="WARNING: Error parsing",  # about a package that is installed already
    ),
    Rule(
        cause="bad-requirement",
        wordings=(r"Could not install packages due to an \w+: \[Errno 2\]",),
        near=r"^Processing (?:/|\w:/)|@ file://",
    ),
    Rule(
        cause="no-wheel-for-python",
        wordings=(
            "is not a supported wheel on this platform",
            r"requires a different Python: ",
            r"requires Python '.*but the running Python is",
            "has no wheels with a matching",
            "have no wheels with a matching",
            "ha(?:s|ve) no usable wheels",
            r"no wheels are available with a matching",
            "doesn't have a source distribution or wheel for the current platform",
            r"Python version \S+ does not satisfy Python",
            "dependency is incompatible with the current platform",
            "Unable to find installation candidates for",
            r"incompatible with the existing python installation",
            r"Cannot install on Python version \d",
        ),
    ),
    Rule(cause="no-wheel-for-python", wordings=_NOT_ON_INDEX[:2], name=needs_wheel),
    Rule(cause="no-wheel-for-python", wordings=_NOT_ON_INDEX[:2], near="versions that require a different python"),
    Rule(  # pip lists only the releases that it could install here
        cause="no-wheel-for-python",
        wordings=(rf"{_PIP}[\w.\[\]-]+ ?[=<>~]",),
        unless=r"from versions: (?:none)?\)",
    ),
    Rule(
        cause="bad-requirement", wordings=(_NOT_ON_INDEX[0], _NOT_ON_INDEX[2]), near=r"versions: (?:none)?\)|registry"
    ),
    Rule(  # these source archives are placeholders, which pip falls back on when no wheel fits
        cause="no-wheel-for-python",
        wordings=(r"No module named '?tools\.nnwrap", "PyTorch does not currently provide packages for PyPI"),
    ),
    Rule(  # so it builds an old release from source, which today's Python cannot do
        cause="no-wheel-for-python",
        wordings=("has no attribute '(?:ImpImporter|SafeConfigParser)'", "No module named 'distutils", "longintrepr.h"),
        near=r"(?:Downloading|cached) (?i:numpy|scipy|pandas|scikit.\w+|matplotlib|pillow|h5py)-\S+\.(?:tar\.gz|zip)",
    ),
    Rule(
        cause="build-isolation",
        wordings=NO_MODULE,
        name=is_torch,
        near=f"{_BUILD_ENVIRONMENT}|{_INSTALLER_RUNS_SETUP}",
        unless=_ISOLATION_IS_OFF,
    ),
    Rule(cause="build-isolation", wordings=NO_MODULE, name=is_build_tool, near=_BUILD_ENVIRONMENT),
    Rule(  # setup.py caught the ImportError, and says it in its own words
        cause="build-isolation",
        wordings=(
            r"(?:Unable to|Could not|Cannot|Failed to) (?:import|find) (?:[Pp]y)?[Tt]orch\b",
            r"orch (?:is not installed|not found|must be installed|is required)",
            r"install (?:[Pp]y)?[Tt]orch (?:first|before)",
        ),
        near=f"{_BUILD_ENVIRONMENT}|{_INSTALLER_RUNS_SETUP}",
        unless=_ISOLATION_IS_OFF,
    ),
)
