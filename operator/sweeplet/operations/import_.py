"""`import`: a Katib Experiment or a W&B sweep, as Sweeplet's own manifests."""

from sweeplet.convert import Conversion, ConversionError, convert
from sweeplet.manifests import ManifestError, read_source
from sweeplet.operations.errors import SeveralErrors, SweepletError


def import_file(path: str, *, name: str | None, image: str | None) -> Conversion:
    """Convert the file, or standard input for `-`. This needs no cluster."""
    try:
        source = read_source(path)
        return convert(source, name=name, image=image)
    except ManifestError as error:
        raise SweepletError(str(error)) from None
    except ConversionError as error:
        raise SeveralErrors([f"{source.name}: {reason}" for reason in error.reasons]) from None
