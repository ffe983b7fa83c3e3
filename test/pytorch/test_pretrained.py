"""A pretrained ResNet-18, from the hub through fine-tuning on an image folder to ONNX Runtime."""

import json

import huggingface_hub
import numpy as np
import onnx
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision import datasets, transforms

import xtc_torch
from harness import assert_matches, export_for_inference, run, run_onnx

SIDE, BATCH = 64, 8
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
PREPROCESS = f"preprocess {{ mean: {MEAN} std: {STD} train {{ random_horizontal_flip {{}} }} }}"
PATTERNS = {"checks": lambda x, y: x * y, "columns": lambda x, y: x, "rows": lambda x, y: y}


@pytest.fixture(scope="module")
def pretrained():
    try:
        return huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except (OSError, huggingface_hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")


def write_images(folder, count, seed):
    """Patterns of any pitch, phase and colour, under noise."""
    random = np.random.default_rng(seed)
    for name, pattern in PATTERNS.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            waves = (np.sin(axis * random.uniform(0.4, 1) + random.uniform(0, 7)) for axis in np.indices((SIDE, SIDE)))
            pixels = pattern(*waves)[..., None] * random.uniform(40, 100, 3) + random.normal(128, 10, (SIDE, SIDE, 3))
            Image.fromarray(pixels.clip(0, 255).astype("u1")).save(folder / name / f"{index}.png")
    images = datasets.ImageFolder(folder, transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)]))
    return torch.stack([image for image, _ in images]), torch.tensor(images.targets)


def compile_model(folder, model, solver):
    xtc_torch.export(model, torch.zeros(2, 3, SIDE, SIDE), folder / "model.pb")
    (folder / "solver.txt").write_text(f"{solver} {PREPROCESS}")
    run("xtc", "compile", folder / "model.pb", f"-solver={folder / 'solver.txt'}", f"-batch={BATCH}")
    return folder / "model.xtc"


def check_logits(model, artifact, weights, folder, images):
    """Returns xtrun's."""
    path = artifact.with_suffix(".npz")
    run("xtrun", "predict", artifact, f"-weights={weights}", f"-data={folder}", "-o", path)
    logits = {"output": torch.from_numpy(np.load(path)["output"])}
    model.load_state_dict(load_file(weights), strict=True)
    with torch.no_grad():
        single = model.eval()(images)
        assert_matches(logits, {"output": model.double()(images.double())}, {"output": single})
    return logits


def test_the_pretrained_weights_give_the_logits_of_pytorch(tmp_path, pretrained):
    images, _ = write_images(tmp_path / "images", 3, seed=0)
    model = timm.create_model("resnet18")
    artifact = compile_model(tmp_path, model, 'freeze: "*" unfreeze: "fc"')
    check_logits(model, artifact, pretrained, tmp_path / "images", images)


def test_fine_tuning_and_export(tmp_path, pretrained):
    write_images(tmp_path / "train", 24, seed=1)
    images, labels = write_images(tmp_path / "val", 10, seed=2)
    model = timm.create_model("resnet18", num_classes=len(PATTERNS))
    solver = """optimizer { adamw {} } learning_rate { base: 1e-3 cosine {} } epochs: 4
        freeze: ["conv1", "bn1", "layer1"] freeze_statistics: ["bn1", "layer1"]"""
    artifact = compile_model(tmp_path, model, solver)
    flags = artifact, f"-data={tmp_path / 'train'}", f"-val={tmp_path / 'val'}", f"-weights={pretrained}"
    assert "'fc.weight' has the shape [1000, 512]" in run("xtrun", *flags, status=1).stderr
    assert "weights: loaded 120 from" in run("xtrun", *flags, "-reinit=fc").stdout

    weights = tmp_path / "model.run/weights.safetensors"
    before, after = load_file(pretrained), load_file(weights)
    for name in before.keys() - {"fc.weight", "fc.bias"}:
        is_frozen = name.startswith(("conv1", "bn1", "layer1"))
        assert torch.equal(after[name].to(before[name].dtype), before[name]) == is_frozen, name
    logits = check_logits(model, artifact, weights, tmp_path / "val", images)
    assert (logits["output"].argmax(1) == labels).float().mean() >= 0.9

    path = export_for_inference(tmp_path / "model.pb", weights)
    outputs = run_onnx(path, {"x": images})
    assert_matches(outputs, logits, logits)
    assert torch.equal(outputs["output"].argmax(1), logits["output"].argmax(1))
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert json.loads(metadata["classes"]) == list(PATTERNS)
