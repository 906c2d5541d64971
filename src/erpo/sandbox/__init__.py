"""Programs and inputs in, results out. Knows nothing of problems or answers."""

from erpo.sandbox.confinement import require_linux
from erpo.sandbox.pool import Sandbox, available_layers

__all__ = ["Sandbox", "available_layers", "require_linux"]
