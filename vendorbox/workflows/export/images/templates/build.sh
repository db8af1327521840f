# The steps that the exported files share:
#   sh build.sh image COMMAND...    runs a command with the build's settings, and leaves no cache behind
#   sh build.sh ci COMMAND...       runs a command with the job's settings
# COMMAND may be `install_system PACKAGE...`, `install_vendorbox`, `vendorbox ...` or `step ...`.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

# Installs those of Debian's or Ubuntu's packages that are missing.
install_system() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get, so the base must have what these packages of Debian's hold: $*" >&2
        return
    fi
    python3 -c 'import ensurepip' 2>/dev/null || set -- "$@" python3 python3-venv
    case " $* :$(command -v python3)" in *" g++ "*":/usr/bin/python3") set -- "$@" python3-dev ;; esac
    missing=""
    for name in "$@"; do
        dpkg-query --show --showformat='${Status}' "$name" 2>/dev/null | grep -q "ok installed" || missing="$missing $name"
    done
    [ -n "$missing" ] || return 0
    # An unprivileged build has no second user for apt to download as.
    apt-get -o APT::Sandbox::User=root update
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get -o APT::Sandbox::User=root install --yes --no-install-recommends $missing
    apt-get clean
    rm -rf /var/lib/apt/lists/*
}

# Installs the wheel beside this file, which is the vendorbox that wrote it. No index is asked for that name.
install_vendorbox() {
    python3 -m venv "$scratch/uv"
    PIP_INDEX_URL=${PIP_INDEX_URL:-${UV_DEFAULT_INDEX:-}} "$scratch/uv/bin/python" -m pip install --quiet \
        --disable-pip-version-check --only-binary=:all: --constraint "$here/constraints.txt" uv
    cd "$here"
    "$scratch/uv/bin/uv" venv --quiet --no-config --no-project --clear --python ">=3.11" "$tool"
    "$scratch/uv/bin/uv" pip install --quiet --directory "$scratch" --python "$tool" --compile-bytecode \
        --constraints - "$here"/vendorbox-*.whl <constraints.txt
}

vendorbox() {
    "$tool/bin/vendorbox" "$@"
}

step() {
    "$tool/bin/python" -I -m vendorbox.workflows.export.images.steps "$@"
}

# Exports each line of the form NAME=VALUE. A value is taken as it stands, as in Docker's --env-file.
export_lines() {
    while IFS= read -r line; do
        case $line in [A-Za-z_]*=*) export "${line%%=*}=${line#*=}" ;; esac
    done <<LINES
$(printf '%s\n' "$1" | tr -d '\r')
LINES
}

place=$1
shift
if [ "$place" = image ]; then
    case "${UV_DEFAULT_INDEX:-} ${VENDORBOX_TORCH_INDEX:-}" in *://*@*)
        echo "error: an index's address holds a login, and the image would record that argument" >&2
        echo "hint: give it in the secret \`settings\`" >&2
        exit 2
    esac
    umask 022
    mkdir -p /opt/vendorbox
    scratch=$(mktemp -d /opt/vendorbox/scratch.XXXXXX)
    tool=/opt/vendorbox/tool
    # Every cache lies under HOME, unless the builder lends one that is no part of the image.
    export HOME="$scratch" XDG_CACHE_HOME="$scratch/cache" UV_LINK_MODE=hardlink
    [ -z "${BUILD_CACHE:-}" ] || export XDG_CACHE_HOME="$BUILD_CACHE" UV_LINK_MODE=copy
    export UV_CACHE_DIR="$XDG_CACHE_HOME/uv" VENDORBOX_CACHE_DIR="$XDG_CACHE_HOME/vendorbox"
    [ ! -s /run/secrets/netrc ] || ln -s /run/secrets/netrc "$HOME/.netrc"
    [ ! -s /run/secrets/settings ] || export_lines "$(cat /run/secrets/settings)"
else
    scratch=$(mktemp -d)
    tool=$RUNNER_TEMP/vendorbox
    export_lines "${BUILD_SETTINGS:-}"
    unset BUILD_SETTINGS
fi
trap 'rm -rf "$scratch"' EXIT
for name in UV_DEFAULT_INDEX VENDORBOX_TORCH_INDEX; do
    [ -n "$(printenv "$name")" ] || unset "$name"
done

"$@"

# Under Apptainer, and with `docker run --user`, someone else reads it all.
if [ "$place" = image ] && [ -d /lab ]; then
    rm -rf "$scratch"
    find /lab /opt/vendorbox ! -type l ! -perm -o=r -exec chmod a+rX {} +
fi
