"""What a projector's header tells, and where a plan puts it."""

import pytest

from inglenook_engine.options import Device, LoadOptions
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import Header, read_header
from inglenook_engine.weights.projector import Projector
from tests.support.tiny_projectors import tiny_seeing_model


def projector(kind, image_tokens=None, **vision):
    metadata = {"general.architecture": "clip", "clip.has_vision_encoder": True}
    metadata |= {"clip.projector_type": kind}
    metadata |= {f"clip.vision.{key.replace('__', '.')}": value for key, value in vision.items()}
    return Projector.of(Header(metadata, ()), image_tokens)


QWEN = {"kind": "qwen3vl_merger", "patch_size": 16, "projection_dim": 2560}
GEMMA = {"kind": "gemma3", "patch_size": 14, "image_size": 896, "projection_dim": 2560}
SMOL = {"kind": "idefics3", "patch_size": 16, "image_size": 512, "preproc_image_size": 2048}
SMOL |= {"projector__scale_factor": 4}


@pytest.mark.parametrize(
    ("keys", "size", "largest", "tokens"),
    [
        (QWEN, (640, 320), (640, 320), 200),
        (QWEN, (8192, 2048), (4096, 1024), 4096),
        (QWEN | {"image_tokens": 256}, (2000, 2000), (512, 512), 256),
        (GEMMA, (3584, 1792), (1792, 896), 256),
        (SMOL, (4096, 4096), (2048, 2048), 17 * 64),
        (SMOL | {"image_tokens": 64}, (512, 512), (512, 512), 2 * 64),
        (
            {"kind": "gemma4v", "patch_size": 16, "projection_dim": 5376},
            (4800, 2400),
            (1536, 768),
            512,
        ),
    ],
)
def test_the_largest_picture_and_its_cost(keys, size, largest, tokens):
    assert (projector(**keys).largest(*size), projector(**keys).tokens(*size)) == (largest, tokens)


def test_a_model_of_the_same_width_and_another_family_does_not_suit():
    def model(name, width=2560):
        return Header({"general.architecture": name, f"{name}.embedding_length": width}, ())

    models = model("qwen35"), model("qwen35", 4096), model("qwen3"), model("gemma3")
    assert [*map(projector(**QWEN).suits, models)] == [True, False, False, False]
    assert [*map(projector(**GEMMA).suits, models)] == [False, False, False, True]
    assert Projector.of(models[0]) is None


@pytest.mark.parametrize(("spare", "home"), [(2**20, "GPU0"), (-1000, "CPU")])
def test_it_takes_only_the_gpus_spare_room_and_is_always_counted(spare, home, tmp_path):
    model, file = tiny_seeing_model(tmp_path)
    header, size = read_header(model), Projector.of(read_header(file)).memory
    cpu = Device("CPU", "", "cpu", 2**34, 2**34)
    without = plan(header, LoadOptions(), [cpu, Device("GPU0", "", "gpu", 2**34, 0)])
    gpu = Device("GPU0", "", "gpu", without.memory["GPU0"] + size + spare, 0)
    made = plan(header, LoadOptions(projector=str(file)), [cpu, gpu])
    assert (made.gpu_layers, made.context) == (without.gpu_layers, without.context)
    assert (made.projector_on or "CPU") == home
    assert made.memory == without.memory | {home: without.memory[home] + size}
