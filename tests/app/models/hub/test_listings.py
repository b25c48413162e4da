"""Our choice of files against llama.cpp's, on the real listings in its own test.

They are read from the source distribution that set-up keeps, and are not copied here.
"""

import ast
import re

import pytest

from inglenook.models import naming
from inglenook.models.hub import browse, offers
from inglenook.models.hub.client import RemoteFile
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError
from tests.support.engine_source import source_files

SERVING = re.compile(r"mmproj|mtp-|dflash-|dspark-|eagle3-|imatrix")


@pytest.fixture(scope="module")
def repositories():
    """By name: the files, and for each tag the model, its count of parts and its MTP file."""
    [source] = source_files("test-model-resolution.cpp").values()
    table = source.partition("real_repos[] = ")[2].partition("\n};")[0]
    table = re.sub(r"(?m)^ *//.*", "", table)
    rows = ast.literal_eval(table.translate({ord("{"): "[", ord("}"): "]"}) + "]")
    assert len(rows) > 100
    return {
        repo: (list(listed(files)), {tag: (m, parts, mtp) for tag, m, parts, _, mtp, *_ in plans})
        for repo, files, plans, _ in rows
    }


def listed(files):
    """The listings have no sizes. A draft is made the smallest file, as it is on the Hub."""
    for name, *parts in files:
        paths = [f"{name}-{n + 1:05}-of-{k:05}.gguf" for k in parts for n in range(k)] or [name]
        yield from (RemoteFile(p, 1 if SERVING.search(p) else 100, "") for p in paths)


def chosen(repo, tag, files):
    try:
        return offers.choose(Spec(repo, tag), files)
    except InglenookError:
        return None


def test_a_tag_gets_the_files_that_llama_cpp_gives_it(repositories):
    ours, theirs = {}, {}
    for repo, (files, plans) in repositories.items():
        for tag, (model, parts, _) in plans.items():
            # llama.cpp takes a file in an MTP/ folder for a model, and we do not.
            if tag and model and not model.startswith("MTP/"):
                offer = chosen(repo, tag, files)
                ours[repo, tag] = offer and (offer.files[0].path, len(offer.files))
                theirs[repo, tag] = model, parts
    assert [(key, ours[key], theirs[key]) for key in ours if ours[key] != theirs[key]] == []


def test_no_tag_gets_llama_cpps_four_bit_file_or_else_another_model(repositories):
    wrong = []
    for repo, (files, plans) in repositories.items():
        if model := plans[""][0]:
            offer = chosen(repo, "", files)
            path = offer.files[0].path if offer else ""
            four_bits = naming.quantisation_in(model) == "Q4_K_M"
            if not path or SERVING.search(path.rpartition("/")[2]) or (four_bits and path != model):
                wrong.append((repo, path, model))
    assert wrong == []


def test_a_tag_that_only_a_draft_has_gets_no_draft(repositories):
    wrong = [
        (repo, tag, offer.files[0].path)
        for repo, (files, plans) in repositories.items()
        for tag, (model, *_) in plans.items()
        if plans[""][0] and not model and (offer := chosen(repo, tag, files))
        if SERVING.search(offer.files[0].path.rpartition("/")[2])
    ]
    assert wrong == []


def test_the_mtp_file_is_the_one_that_llama_cpp_takes(repositories):
    pairs = [
        (repo, tag, "mtp" in offer.companions and offer.companions["mtp"].path, mtp or False)
        for repo, (files, plans) in repositories.items()
        for tag, (model, _, mtp) in plans.items()
        if (offer := chosen(repo, tag, files)) and offer.files[0].path == model
    ]
    assert sum(bool(mtp) for *_, mtp in pairs) > 20
    assert [pair for pair in pairs if pair[2] != pair[3]] == []


def test_the_catalogues_quantisations_are_in_the_listings_that_are_known(repositories):
    known = [entry for entry in browse.catalogue() if entry.repo in repositories]
    assert known
    for entry in known:
        assert chosen(entry.repo, entry.quantisation, repositories[entry.repo][0])
