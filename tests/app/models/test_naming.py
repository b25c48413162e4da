import keyring
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keyring.backend import KeyringBackend

from inglenook import keys
from inglenook.models import naming
from inglenook.models.hub import specs
from inglenook.models.hub.download_paths import local_name
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError


@pytest.mark.parametrize(
    ("name", "title", "quantisation"),
    [
        ("Qwen3-8B-Q4_K_M", "Qwen3-8B", "Q4_K_M"),
        ("Qwen3.6-27B-UD-IQ2_XXS", "Qwen3.6-27B", "UD-IQ2_XXS"),
        ("mistral-7b-v0.2.Q4_0_4_4", "mistral-7b-v0.2", "Q4_0_4_4"),
        ("gpt-oss-20b-mxfp4", "gpt-oss-20b", "MXFP4"),
        ("llama3.2:3b-instruct-fp16", "llama3.2:3b-instruct", "F16"),
        ("phi_q8_0_chat", "phi-chat", "Q8_0"),
        ("QwQ-32B", "QwQ-32B", ""),
    ],
)
def test_a_file_name_gives_a_title_and_a_quantisation(name, title, quantisation):
    assert (naming.title(name), naming.quantisation_in(name)) == (title, quantisation)


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("a/b:latest", Spec("a/b")),
        ("hf.co/a/b.1:q4_k_m", Spec("a/b.1", "Q4_K_M")),
        ("HTTPS://www.HuggingFace.co/a/b/", Spec("a/b")),
        ("https://huggingface.co/a/b/tree/main#files", Spec("a/b")),
        (
            "huggingface.co/a/b/resolve/v2/Q8/c%20d.gguf?download=true",
            Spec("a/b", "", "Q8/c d.gguf", "v2"),
        ),
        ("https://huggingface.co/a/b/blob/main/README.md", Spec("a/b")),
        ("https://huggingface.co/datasets/a/b", None),
        ("https://example.com/a/b", None),
        ("../b", None),
        ("a/b/c", None),
        ("llama", None),
    ],
)
def test_names_and_links_are_understood(text, spec):
    assert specs.try_parse(text) == spec


@given(st.text("./\\:a\0é ", max_size=300))
def test_any_remote_path_becomes_one_visible_file_name(path):
    name = local_name(path)
    assert 0 < len(name.encode()) < 200
    assert not name.startswith(".")
    assert not set(name) & set("/\\:\0")


def test_a_key_goes_to_the_keyring_and_outranks_the_environment(monkeypatch):
    kept = {}

    class InMemory(KeyringBackend):
        priority = 0

        def get_password(self, service, name):
            return kept.get(name)

        def set_password(self, service, name, key):
            kept[name] = key

        def delete_password(self, service, name):
            del kept[name]

    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemory())
    monkeypatch.setenv("SOME_KEY", "from-environment")
    kept["site"] = "never asked for, since asking may bring up a password prompt"
    assert keys.get("site", "SOME_KEY") == "from-environment"
    assert keys.keep("site", "secret")
    assert (kept, keys.get("site", "SOME_KEY")) == ({"site": "secret"}, "secret")
    keys.keep("site", "")
    assert keys.get("site", "SOME_KEY") == "from-environment"
    with pytest.raises(InglenookError, match="Copy it again"):
        keys.keep("site", "two\nlines")
