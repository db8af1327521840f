"""With this folder on PYTHONPATH, any interpreter imports the tool's own `vendorbox` package.

The tool's site-packages would bring its dependencies along, and a bare copy of the runtime would hide
the tool from a nested `vendorbox` command.
"""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

folder = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
loader = SourceFileLoader("vendorbox", os.path.join(folder, "__init__.py"))
package = sys.modules["vendorbox"] = type(sys)("vendorbox")
package.__spec__ = ModuleSpec("vendorbox", loader, origin=loader.path, is_package=True)
package.__path__ = package.__spec__.submodule_search_locations = [folder]
package.__file__, package.__loader__, package.__package__ = loader.path, loader, "vendorbox"
loader.exec_module(package)

if __name__ == "__main__":
    import vendorbox.__main__  # noqa: F401
