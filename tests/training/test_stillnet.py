import string

import numpy as np
import pytest
from PIL import Image
from scenes import texture

from stillground.methods.stillnet.grid import Grid
from stillground.methods.stillnet.network import Network, shipped_weights

torch = pytest.importorskip("torch")

from stillground import OutputError  # noqa: E402
from stillground.training.photos import Photos  # noqa: E402
from stillground.training.stillnet.course import ORDINARY  # noqa: E402
from stillground.training.stillnet.model import TorchNetwork, loss  # noqa: E402
from stillground.training.stillnet.samples import FULL, collect  # noqa: E402
from stillground.training.stillnet.train import Recipe, train  # noqa: E402


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for part in ("images", "objects"):
        (folder / part).mkdir()
    disc = (np.hypot(*(np.indices((200, 260)) - 100)) < 50).astype(np.uint8)
    for seed in range(4):
        photo = (texture(200, 260, seed) * 350).clip(0, 255).astype(np.uint8)
        Image.fromarray(photo).save(folder / "images" / f"{seed}.jpg")
        Image.fromarray(disc).save(folder / "objects" / f"{seed}.png")
    return folder


def weights_in(folder):
    with np.load(folder / "weights.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("size", [(40, 40), (8, 8), (13, 75), (61, 9)])
def test_the_kernels_compute_what_pytorch_does(size):
    torch.manual_seed(0)
    reference, grid = TorchNetwork(), Grid.of(*size)
    network = Network(reference.export(), grid)
    for _ in range(2):  # The second run finds the working memory used.
        evidence = torch.rand(len(network.evidence), *size) * 2 - 1
        grid.cells(network.evidence)[:] = evidence
        network.run()
        expected = reference(evidence[None])[0].detach()
        np.testing.assert_allclose(grid.cells(network.verdict), expected, atol=1e-4)


def test_labels_line_up_with_the_evidence(photos):
    samples = collect(Photos(photos), ORDINARY, shipped_weights(), (0,), 500)
    cover = samples.targets[..., :4].mean(axis=-1) / FULL
    distance = samples.evidence[..., 6] / FULL
    assert 0.01 < cover.mean() < 0.4

    def agreement(shift):
        return np.corrcoef(np.roll(cover, shift, (1, 2)).ravel(), distance.ravel())[0, 1]

    assert agreement((0, 0)) > max(0.3, *map(agreement, [(1, 0), (-1, 0), (0, 1), (0, -1)]))


def test_a_seed_gives_one_set_of_weights(command, photos, tmp_path):
    def made(name, seed):
        options = ("--rounds", 2, "--samples", 20, "--seed", seed)
        assert command("train", "stillnet", photos, "-o", tmp_path / name, *options).code == 0
        return weights_in(tmp_path / name)

    first, again, other = made("a", 0), made("b", 0), made("c", 1)
    assert {k: v.shape for k, v in first.items()} == {
        k: v.shape for k, v in shipped_weights().items()
    }
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["weight0"], other["weight0"])
    assert (tmp_path / "a" / "photos.txt").read_text().split() == [f"{n}.jpg" for n in range(4)]
    assert command("train", "stillnet", photos, "-o", tmp_path / "a").failed_with("--force")


def test_an_interrupted_run_on_plain_photos_goes_on_and_learns(photos, tmp_path):
    recipe = Recipe(seed=0, rounds=4, samples=500)
    rounds = train(photos / "images", tmp_path, recipe)
    next(rounds)
    rounds.close()
    with pytest.raises(OutputError, match="other photos or options"):
        next(train(photos / "images", tmp_path, recipe._replace(seed=1)))
    assert [number for number, _ in train(photos / "images", tmp_path, recipe)] == [2, 3, 4]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["photos.txt", "weights.npz"]

    unseen = collect(Photos(photos), ORDINARY, shipped_weights(), (1,), 400)
    evidence, targets = (torch.from_numpy(part).permute(0, 3, 1, 2) / FULL for part in unseen)
    network = TorchNetwork()
    untrained = loss(network(evidence), targets)
    for name, array in weights_in(tmp_path).items():
        group = network.matrices if name.startswith("weight") else network.biases
        group[int(name.lstrip(string.ascii_lowercase))].data = torch.from_numpy(array)
    assert loss(network(evidence), targets) < 0.85 * untrained


def test_a_folder_without_photos_is_named(command, tmp_path):
    assert command("train", "stillnet", tmp_path, "-o", tmp_path / "out").failed_with("no photos")
