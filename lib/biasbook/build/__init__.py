"""Execute notebooks per model and compile them into a book. Nothing here knows what the notebooks measure."""

from biasbook.build.driver import Outcome, build_book
from biasbook.build.manifest import Request

__all__ = ["Outcome", "Request", "build_book"]
