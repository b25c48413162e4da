import ctypes
import os
import struct
import tracemalloc
from contextlib import closing

import llama_cpp
import msgspec
import numpy as np
import pytest
from gguf import GGUFReader, GGUFValueType, GGUFWriter
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook_engine.errors import ModelFileError
from inglenook_engine.llama import runtime
from inglenook_engine.weights import architectures
from inglenook_engine.weights.formats import TENSOR_TYPES
from inglenook_engine.weights.header import (
    Header,
    IncompleteHeader,
    LongArray,
    parse_header,
    read_header,
    read_model,
)
from tests.support.tiny_models import tiny_model


def write(path, architecture="llama", **splitting):
    with closing(GGUFWriter(path, architecture, **splitting)) as writer:
        writer.add_string("general.name", "Žofka 猫")
        writer.add_block_count(2)
        writer.add_head_count_kv([0, 8])
        writer.add_rope_freq_base(0.5)
        writer.add_key_value("a.flag", True, GGUFValueType.BOOL)
        writer.add_key_value("a.nan", float("nan"), GGUFValueType.FLOAT64)
        writer.add_key_value("a.huge", 2**64 - 1, GGUFValueType.UINT64)
        writer.add_tags(["chat", "small"])
        writer.add_token_list([f"t{n}" for n in range(70)])
        for number in range(3):
            writer.add_tensor(f"blk.{number}.ffn_up.weight", np.ones((2, 8), np.float16))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return write(tmp_path_factory.mktemp("header") / "good.gguf").read_bytes()


def refusal(path):
    with pytest.raises(ModelFileError) as caught:
        read_model(path)
    message = str(caught.value)
    assert "\n" not in message
    return message


def start(tensors=0, keys=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def string(text):
    return struct.pack("<Q", len(text)) + text


def test_values_come_back_as_written(tmp_path):
    header = read_model(write(tmp_path / "my modèle 猫.gguf"))
    assert header.metadata["general.name"] == "Žofka 猫"
    assert header.metadata["general.tags"] == ("chat", "small")
    assert header.metadata["tokenizer.ggml.tokens"] == LongArray(70)
    assert header.metadata["a.flag"] is True
    assert (header.architecture, header.vocabulary_size) == ("llama", 70)
    assert header.get("attention.head_count_kv") == (0, 8)
    assert (header.count("block_count"), header.count("rope.freq_base", 7)) == (2, 7)
    assert header.quantisation == "F16"


def test_tensors_agree_with_the_gguf_package(tmp_path):
    path = tiny_model(tmp_path / "experts.gguf", "qwen3moe")
    theirs = [(t.name, tuple(t.shape), t.tensor_type, t.n_bytes) for t in GGUFReader(path).tensors]
    header = read_header(path)
    assert [msgspec.structs.astuple(tensor) for tensor in header.tensors] == theirs
    assert header.size == path.stat().st_size


def test_type_sizes_are_those_of_the_installed_library():
    runtime.start()
    block = runtime.ggml("blck_size", ctypes.c_int64, ctypes.c_int)
    size = runtime.ggml("type_size", ctypes.c_size_t, ctypes.c_int)
    for number, kind in TENSOR_TYPES.items():
        assert (kind.block, kind.block_bytes) == (block(number), size(number)), kind.name


def test_the_architectures_were_listed_for_the_installed_library():
    assert llama_cpp.__version__ == architectures.LISTED_FOR


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_a_header_comes_back_from_a_cache_unchanged(good, codec):
    header = parse_header(good)
    assert codec.decode(codec.encode(header), type=Header) == header


def test_the_start_of_a_download_is_enough_or_asks_for_more(good):
    whole, enough = parse_header(good), []
    for length in range(len(good)):
        try:
            assert parse_header(good[:length]) == whole
            enough.append(length)
        except IncompleteHeader:
            assert not enough
    assert len(good) - 3 * 32 - 32 < enough[0] <= len(good) - 3 * 32


def test_a_header_longer_than_one_read_is_read_whole(tmp_path):
    header = read_header(tiny_model(tmp_path / "wordy.gguf", vocabulary=40_000, hollow=True))
    assert header.vocabulary_size == 40_000
    assert header.tensors[-1].shape == (64, 40_000)


PAGE = "<!DOCTYPE html>\r\n<HTML><body>Sign in</body></HTML>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"GG", "is truncated"),
        (start(keys=1), "is truncated"),
        (PAGE.encode(), "is an HTML page"),
        (PAGE.encode("utf-8-sig"), "is an HTML page"),
        (PAGE.encode("utf-16"), "is an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n", "is a Git LFS pointer"),
        (b"PK\x03\x04 an archive", "is not a GGUF file"),
        (b"tjgg\x03\0\0\0", "old GGML format"),
        (start(version=1), "GGUF version 1"),
        (start(version=4), "GGUF version 4"),
        (start(version=3 << 24), "big-endian"),
        (start(), "names no architecture"),
        (start(tensors=2**60), "is damaged"),
        (start(keys=1) + struct.pack("<Q", 2**60), "is damaged"),
        (start(keys=1) + string(b"k") + struct.pack("<IIQ", 9, 8, 2**40), "is damaged"),
        (start(keys=1) + string(b"k") + struct.pack("<IIQ", 9, 9, 1), "is damaged"),
        (start(keys=1) + string(b"general.alignment") + struct.pack("<II", 4, 0), "alignment"),
        (start(tensors=1) + string(b"t") + struct.pack("<IQIQ", 1, 32, 99, 0), "type 99"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "bad modèle.gguf"
    path.write_bytes(content)
    message = refusal(path)
    assert message.startswith(str(path))
    assert cause in message


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    assert f"{tmp_path / 'gone.gguf'} does not exist" in refusal(tmp_path / "gone.gguf")
    assert f"{tmp_path} is a folder" in refusal(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "pipe.gguf")
    assert "a pipe" in refusal(tmp_path / "pipe.gguf")


def test_a_file_cut_in_its_weights_says_how_much_is_there(tmp_path, good):
    (path := tmp_path / "cut.gguf").write_bytes(good[:-1])
    assert f"has {len(good) - 1:,} of its {len(good):,} bytes" in refusal(path)


def test_an_unknown_architecture_is_named(tmp_path):
    message = refusal(write(tmp_path / "new.gguf", "gptoss"))
    assert "new.gguf has the unknown architecture 'gptoss'" in message


@pytest.fixture
def parts(tmp_path):
    write(tmp_path / "big.gguf", split_max_tensors=1)
    return [tmp_path / f"big-0000{number}-of-00003.gguf" for number in (1, 2, 3)]


def test_any_part_of_a_split_model_gives_the_whole(parts):
    for part in parts:
        header = read_model(part)
        assert (header.architecture, len(header.tensors)) == ("llama", 3)
        assert header.size == sum(part.stat().st_size for part in parts)


def test_a_missing_part_is_named(parts):
    parts[1].unlink()
    assert "missing big-00002-of-00003.gguf" in refusal(parts[0])


def test_a_truncated_part_is_named(parts):
    os.truncate(parts[2], 100)
    assert "big-00003-of-00003.gguf is truncated" in refusal(parts[0])


def test_a_renamed_part_is_not_taken_for_the_whole(parts):
    assert "one of 3 parts" in refusal(parts[0].rename(parts[0].with_name("big.gguf")))


def test_a_false_length_allocates_nothing(tmp_path):
    (path := tmp_path / "liar.gguf").write_bytes(start(keys=1) + struct.pack("<Q", 100 * 2**20))
    tracemalloc.start()
    try:
        assert "truncated" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


EDGES = st.sampled_from([0, 1, 8, 9, 13, 255, 2**22, 2**31, 2**32 - 1, 2**63, 2**64 - 1])
PATCHES = st.binary(min_size=1, max_size=4) | EDGES.map(lambda n: n.to_bytes(8, "little"))


@settings(max_examples=600)
@given(data=st.data())
def test_a_mutated_file_is_read_or_refused_and_nothing_else(good, tmp_path, data):
    content = bytearray(good)
    places = st.integers(0, len(good) - 1)
    for place, patch in data.draw(st.lists(st.tuples(places, PATCHES), max_size=4)):
        content[place : place + len(patch)] = patch
    (path := tmp_path / "mutant.gguf").write_bytes(content[: data.draw(st.none() | places)])
    try:
        header = read_model(path)
    except ModelFileError:
        assert refusal(path).startswith(str(path))
    else:
        assert header.size <= path.stat().st_size
        assert msgspec.json.decode(msgspec.json.encode(header), type=Header) == header
