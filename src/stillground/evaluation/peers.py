"""Other libraries' methods: OpenCV's, and BGSLibrary's through pybgs."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from stillground.errors import OptionError
from stillground.evaluation import bgslibrary
from stillground.evaluation.faults import as_rgb
from stillground.evaluation.fingerprints import locate, versions
from stillground.evaluation.method import Method, Running, Setting
from stillground.frames import Frame

OPENCV = {
    "mog2": "cv2:createBackgroundSubtractorMOG2",
    "knn": "cv2:createBackgroundSubtractorKNN",
    "gsoc": "cv2:bgsegm.createBackgroundSubtractorGSOC",
}
BGSLIBRARY = {
    "pawcs": "PAWCS",
    "subsense": "SuBSENSE",
    "lobster": "LOBSTER",
    "kde": "KDE",
    "zivkovic": "MixtureOfGaussianV2",
    "sobs": "LBAdaptiveSOM",
    "sobs-cf": "LBFuzzyAdaptiveSOM",
}


@dataclass(frozen=True, eq=False)
class OpenCvMethod(Method):
    name: str

    is_sociable = True

    def check(self) -> None:
        self._create()

    def _code(self) -> object:
        self._factory()
        return OPENCV[self.name], import_module("cv2").__version__

    @contextmanager
    def start(self, setting: Setting) -> Iterator[Running]:
        subtractor, cv2 = self._create(), import_module("cv2")
        cv2.setNumThreads(setting.threads)

        def apply(number: int, frame: Frame) -> object:
            cv2.setRNGSeed(_seed(number))
            return subtractor.apply(cv2.cvtColor(as_rgb(frame), cv2.COLOR_RGB2BGR))

        yield Running(apply)

    def _factory(self) -> Any:
        try:
            return resolve_name(OPENCV[self.name])
        except (ImportError, AttributeError) as error:
            raise OptionError(
                f"{self.name} needs OpenCV{' with its extra modules' * (self.name == 'gsoc')}: "
                "pip install opencv-contrib-python-headless, after removing any other opencv-* "
                f"package ({error})"
            ) from error

    def _create(self) -> Any:
        factory = self._factory()
        try:
            return factory(**self.options)
        except Exception as error:  # cv2.error, or a TypeError
            reason = " ".join(str(error).split())
            raise OptionError(f"{self.label}: OpenCV refuses the options: {reason}") from error


@dataclass(frozen=True, eq=False)
class BgsLibraryMethod(Method):
    name: str

    def check(self) -> None:
        if self.options:
            raise OptionError(f"{self.name} takes no options")

    def _code(self) -> object:
        if not locate("pybgs"):
            raise OptionError(
                f"{self.name} needs pybgs, which builds against OpenCV's C++ library; on Debian or "
                "Ubuntu: apt install cmake g++ libopencv-dev, then pip install pybgs"
            )
        return BGSLIBRARY[self.name], versions("pybgs")

    @contextmanager
    def start(self, setting: Setting) -> Iterator[Running]:
        with bgslibrary.started(BGSLIBRARY[self.name]) as apply:
            yield Running(lambda number, frame: apply(as_rgb(frame), _seed(number)))


def _seed(number: int) -> int:
    """Peers draw from their process's one generator. Seeded for each frame, they give the same
    masks whatever runs beside them."""
    return zlib.crc32(str(number).encode()) >> 1
