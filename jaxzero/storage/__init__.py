"""The run folder and the export folder. They know no one method."""

from jaxzero.storage.exports import ExportFolder
from jaxzero.storage.run_folder import RunFolder

__all__ = ["ExportFolder", "RunFolder"]
