"""Stillground's own methods, under test."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from stillground.evaluation.fingerprints import code_digest
from stillground.evaluation.method import Method, Running, Setting
from stillground.methods import METHODS, check_option_names, create, method_class


@dataclass(frozen=True, eq=False)
class OurMethod(Method):
    name: str

    is_sociable = True
    can_look_ahead = True

    def check(self) -> None:
        check_option_names(self.name, self.options)  # One named `method` would not reach `create`.
        create(self.name, **self.options)

    def _code(self) -> object:
        return METHODS[self.name], code_digest(METHODS[self.name].partition(":")[0])

    @contextmanager
    def start(self, setting: Setting) -> Iterator[Running]:
        options = {"threads": setting.threads, **self.options}
        if "training_frames" in method_class(self.name).option_names():
            if setting.training_frames:
                options["training_frames"] = setting.training_frames
            elif setting.video.training_frames:
                options.setdefault("training_frames", setting.video.training_frames)
        subtractor = create(self.name, **options)
        subtractor.prime(setting.glimpses)
        yield Running(lambda _, frame: subtractor.apply(frame), lambda: subtractor.probability)
