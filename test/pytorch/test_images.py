"""Image files reach the model with the pixels that Pillow and torchvision give."""

import io
import itertools
import json
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors import safe_open
from torch import nn
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

import xtc_torch
from harness import ROOT, Lambda, run

pictures = SimpleNamespace(**runpy.run_path(str(ROOT / "test/e2e/Inputs/pictures.py")))
SIZE = (21, 26)
BICUBIC = T.InterpolationMode.BICUBIC
SHAPES = [SIZE, (26, 21), (22, 27), (24, 29), (5, 7), (1, 1), (2, 40), (75, 100), (100, 67), (333, 500), (21, 90)]


def photo(shape, channels=3):
    """Smooth colours with hard edges and noise, which show ringing, aliasing and shifts."""
    coarse = torch.rand(1, channels, 5, 5)
    values = F.interpolate(coarse, shape, mode="bilinear") + F.interpolate((coarse.flip(2) > 0.7).float(), shape)
    return ((values + 0.5 * torch.rand(values.shape) - 0.4).clamp(0, 1) * 255)[0].permute(1, 2, 0).byte().numpy()


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def save(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def photos(folder, shapes=SHAPES):
    kinds = {"a.png": ("PNG", {}), "b.jpg": ("JPEG", {}), "c.jpg": ("JPEG", {"subsampling": 1, "progressive": True})}
    files = {
        f"{index:02}{name}": encoded(Image.fromarray(photo(shape)), kind, **options)
        for index, shape in enumerate(shapes)
        for name, (kind, options) in kinds.items()
    }
    return save(folder, files)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Compiles a model whose output is its input."""
    folder, numbers = tmp_path_factory.mktemp("mirror"), itertools.count()
    for channels in 1, 3:
        model = Lambda(lambda self, x: x.flatten(1) * self.one, one=nn.Parameter(torch.ones(1)))
        xtc_torch.export(model, (torch.zeros(2, channels, *SIZE),), folder / f"{channels}.pb")

    def compile_model(preprocess, channels=3):
        solver, artifact = folder / "solver.txt", folder / f"{next(numbers)}.xtc"
        solver.write_text(f"learning_rate {{ base: 0 }} preprocess {{ {preprocess} }}")
        run("xtc", "compile", folder / f"{channels}.pb", f"-solver={solver}", "-batch=4", "-o", artifact)
        return artifact

    return compile_model


def predict(artifact, source):
    run("xtrun", "predict", artifact, f"-data={source}", "-o", source.parent / "out.npz")
    return dict(np.load(source.parent / "out.npz"))


class SameDraws:
    """Stands in for `torch` inside torchvision's transforms, and gives them xtrun's random numbers."""

    def __getattr__(self, name):
        return getattr(torch, name)

    def start(self, position, seed=0):
        # NumPy adds 1 to its counter before each use.
        counters = (((drawn << 64) + position - 1) % 2**256 for drawn in itertools.count())
        self.numbers = (np.random.Generator(np.random.Philox(counter=each, key=seed)).random() for each in counters)

    def tensor(self, values):
        return torch.tensor(values, dtype=torch.float64)

    def rand(self, _):
        return self.tensor(next(self.numbers))

    def empty(self, _):
        return SimpleNamespace(uniform_=lambda least, most: least + (most - least) * self.rand(1))

    def randint(self, least, end, size):
        return least + (self.rand(1) * (end - least)).long()


@pytest.fixture
def draws(monkeypatch):
    stand_in = SameDraws()
    monkeypatch.setattr("torchvision.transforms.transforms.torch", stand_in)
    return stand_in


def assert_same_pixels(artifact, folder, steps, mode="RGB", draws=None):
    result = predict(artifact, folder)
    assert result["files"].tolist() == sorted(path.name for path in folder.iterdir())
    wrong = {}
    for position, (name, row) in enumerate(zip(result["files"], result["output"], strict=True)):
        if draws:
            draws.start(position)
        expected = T.Compose([*steps, T.ToTensor()])(Image.open(folder / name).convert(mode)).flatten().numpy()
        if not np.array_equal(row, expected):
            wrong[name] = 255 * np.abs(row - expected).max()
    assert not wrong


def unusual_jpegs():
    colour, inks = Image.fromarray(photo((37, 45))), Image.frombytes("CMYK", (45, 37), photo((37, 45), 4).tobytes())
    plain, cmyk = encoded(colour, "JPEG"), encoded(inks, "JPEG")
    adobe, scan = cmyk.index(b"Adobe"), plain.index(b"\xff\xda")
    upright = Image.Exif()
    upright[0x0112] = 6
    return {
        **{f"sampling{kind}.jpg": encoded(colour, "JPEG", subsampling=kind) for kind in range(3)},
        "grey.jpg": encoded(colour.convert("L"), "JPEG"),
        "progressive.JPG": encoded(colour, "JPEG", progressive=True),
        "restarts.jpg": encoded(colour, "JPEG", restart_marker_blocks=2),
        "rgb.jpg": encoded(colour, "JPEG", keep_rgb=True),
        "rotated.jpg": encoded(colour, "JPEG", exif=upright),
        "cmyk.jpg": cmyk,
        "ycck.jpg": cmyk[: adobe + 11] + b"\2" + cmyk[adobe + 12 :],
        "not adobe.jpg": cmyk.replace(b"Adobe", b"Other"),
        "stray bytes.jpg": plain[:scan] + b"\1\2\3" + plain[scan:] + b"trailer",
        "really png.JPEG": encoded(colour, "PNG"),
        "really jpeg.png": plain,
        "really jpeg.webp": plain,
        "no extension": plain,
    }


def unusual_pngs():
    random, files = np.random.default_rng(0), {}
    kinds = [(pictures.GREY, 1, (1, 2, 4, 8, 16)), (pictures.PALETTE, 1, (1, 2, 4, 8)), (pictures.RGB, 3, (8, 16))]
    for kind, channels, depths in [*kinds, (pictures.GREY_ALPHA, 2, (8, 16)), (pictures.RGBA, 4, (8, 16))]:
        for depth, interlaced in itertools.product(depths, (False, True)):
            pixels = random.integers(0, 2**depth, (23, 29, channels))
            pixels[::2] %= 400
            chunks = pictures.chunk(b"gAMA", b"\0\1\0\0")
            if kind == pictures.PALETTE:
                chunks += pictures.chunk(b"PLTE", random.bytes(3 * min(2**depth, 200)))
            if interlaced and kind < pictures.GREY_ALPHA:
                chunks += pictures.chunk(b"tRNS", b"\0\1" * channels)
            contents = pictures.png(pixels, kind, depth, interlaced=interlaced, chunks=chunks)
            files[f"{kind}-{depth}-{interlaced}.png"] = contents
    return files | {"no end.png": contents[:-12]}


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
@pytest.mark.parametrize(("mode", "channels"), [("RGB", 3), ("L", 1)])
def test_every_kind_of_file(compiled, tmp_path, mode, channels):
    folder = save(tmp_path / "images", unusual_jpegs() | unusual_pngs())
    assert_same_pixels(compiled("eval { center_crop {} }", channels), folder, [T.CenterCrop(SIZE)], mode)


def cover(image):
    scale = max(SIZE[0] / image.height, SIZE[1] / image.width)
    return T.Resize([int(scale * side + 1e-9) for side in (image.height, image.width)])(image)


TRANSFORMS = {
    "": [cover, T.CenterCrop(SIZE)],
    "eval { resize: 30 }": [T.Resize(30), T.CenterCrop(SIZE)],
    "eval { resize: 22 } interpolation: BICUBIC": [T.Resize(22, BICUBIC), T.CenterCrop(SIZE)],
    "eval { resize: [21, 26] }": [T.Resize(SIZE)],
    "train { random_crop {} random_horizontal_flip {} }": [T.CenterCrop(SIZE)],
    "eval { random_resized_crop {} random_horizontal_flip {} }": [T.RandomResizedCrop(SIZE), T.RandomHorizontalFlip()],
    "eval { random_resized_crop { scale: [0.9, 1] ratio: [1, 2] } } interpolation: BICUBIC": [
        T.RandomResizedCrop(SIZE, (0.9, 1), (1, 2), BICUBIC)
    ],
    "eval { resize: 25 random_crop { padding: 4 } }": [T.Resize(25), T.RandomCrop(SIZE, 4)],
    **{
        f"eval {{ random_crop {{ padding: 14 padding_mode: {mode.upper()} }} random_horizontal_flip {{ p: 0.8 }} }}": [
            T.RandomCrop(SIZE, 14, padding_mode=mode),
            T.RandomHorizontalFlip(0.8),
        ]
        for mode in ("constant", "edge", "reflect")
    },
}


@pytest.mark.parametrize("preprocess", TRANSFORMS)
def test_transforms(compiled, tmp_path, draws, preprocess):
    assert_same_pixels(compiled(preprocess), photos(tmp_path / "images"), TRANSFORMS[preprocess], draws=draws)


def test_grey_is_resized_after_it_is_converted(compiled, tmp_path):
    artifact = compiled("eval { resize: 27 } interpolation: BICUBIC", channels=1)
    assert_same_pixels(artifact, photos(tmp_path / "images"), [T.Resize(27, BICUBIC), T.CenterCrop(SIZE)], "L")


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_arrays(compiled, tmp_path, draws, interpolation):
    """Bytes are transformed as Pillow images are, and floats as tensors."""
    artifact = compiled(f"eval {{ random_resized_crop {{}} }} interpolation: {interpolation.upper()}")
    crop = T.RandomResizedCrop(SIZE, interpolation=T.InterpolationMode(interpolation))
    pixels = torch.stack([T.PILToTensor()(Image.fromarray(photo((70, 75)))) for _ in range(6)])
    for x, transform in (pixels, T.Compose([T.ToPILImage(), crop, T.PILToTensor()])), (pixels.double() / 7, crop):
        np.savez(tmp_path / "x.npz", x=x)
        for position, row in enumerate(predict(artifact, tmp_path / "x.npz")["output"]):
            draws.start(position)
            np.testing.assert_allclose(row, transform(x[position]).flatten(), rtol=1e-6, atol=1e-9)


def test_training_on_class_folders(compiled, tmp_path, draws):
    names = [
        "10/b.jpg",
        "10/B.PNG",
        "9/z.jpg",
        "9/a/x.jpg",
        "9/a-b/x.jpg",
        "9/a/b/x.jpg",
        "Z/x.jpeg",
        "é/1.jpg",
        "a/0.png",
    ]
    files = {name: encoded(Image.fromarray(photo((50, 60))), "JPEG") for name in names}
    folder = save(tmp_path / "images", files | {"9/notes.txt": b"text", "loose.jpg": files["a/0.png"]})
    (folder / "linked").symlink_to("9")
    mean, deviation = [0.406, 0.456, 0.485], [0.225, 0.224, 0.229]
    artifact = compiled(
        f"train {{ random_resized_crop {{}} random_horizontal_flip {{}} }} eval {{ resize: 30 }}"
        f" channel_order: BGR mean: {mean} std: {deviation}"
    )
    scaling = [T.ToTensor(), lambda x: x.flip(0), T.Normalize(mean, deviation), torch.flatten]
    training = ImageFolder(folder, T.Compose([T.RandomResizedCrop(SIZE), T.RandomHorizontalFlip(), *scaling]))
    validation = ImageFolder(folder, T.Compose([T.Resize(30), T.CenterCrop(SIZE), *scaling]))

    def loss(data, positions):
        def sample(position):
            draws.start(position, seed=5)
            return data[position % len(data)]

        return F.cross_entropy(*torch.utils.data.default_collate([sample(each) for each in positions])).item()

    out = tmp_path / "run"
    run("xtrun", artifact, f"-data={folder}", f"-val={folder}", f"-out={out}", "-steps=8", "-shuffle=false", "-seed=5")
    lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    expected = [loss(training, range(4 * step, 4 * step + 4)) for step in range(8)]
    assert [line["loss"] for line in lines] == pytest.approx(expected, rel=1e-6)
    assert lines[-1]["val_loss"] == pytest.approx(loss(validation, range(len(validation))), rel=1e-6)
    with safe_open(out / "weights.safetensors", "pt") as weights:
        assert json.loads(weights.metadata()["classes"]) == training.classes
    assert predict(artifact, folder)["files"].tolist() == [
        "loose.jpg",
        *(path.removeprefix(f"{folder}/") for path, _ in training.samples),
    ]


def test_top_five(compiled, tmp_path):
    x = torch.randn(23, 3, *SIZE)
    label = x.flatten(1).argsort(descending=True)[range(23), torch.arange(23) % 8]
    np.savez(tmp_path / "x.npz", x=x, label=label)
    done = run("xtrun", "eval", compiled(""), f"-data={tmp_path / 'x.npz'}", "-json")
    report = json.loads(done.stdout.splitlines()[-1])
    assert (report["accuracy"], report["top5_accuracy"]) == (3 / 23, 15 / 23)


def test_a_damaged_file_leaves_no_half_step_in_batch_norm(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    xtc_torch.export(model, (torch.zeros(2, 3, 4, 4),), tmp_path / "model.pb")
    save(tmp_path, {"solver.txt": b"accumulation: 2 steps: 4"})
    run("xtc", "compile", tmp_path / "model.pb", f"-solver={tmp_path / 'solver.txt'}", "-batch=3")
    files = {f"{index // 6}/{index:02}.jpg": encoded(Image.fromarray(photo((40, 40))), "JPEG") for index in range(12)}
    folder = save(tmp_path / "images", files)

    def train(out, status=0):
        flags = [f"-data={folder}", f"-out={tmp_path / out}", "-shuffle=false"]
        return run("xtrun", tmp_path / "model.xtc", *flags, status=status).stderr

    train("unbroken")
    save(folder, {"1/11.jpg": files["1/11.jpg"][:-20]})
    assert "1/11.jpg: is a JPEG file that is truncated; the run is saved at step 1" in train("broken", status=1)
    save(folder, files)
    train("broken")
    assert len({(tmp_path / out / "weights.safetensors").read_bytes() for out in ("unbroken", "broken")}) == 1
