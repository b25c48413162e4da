from inglenook_engine.drafting.costs import DraftCosts
from inglenook_engine.drafting.length import Pricing
from inglenook_engine.drafting.ngrams import NgramDrafter


def draft(drafter, most=15):
    guessed, length = Pricing(DraftCosts(), rewinds=most).draft(drafter, most, speed=1.0)
    return guessed[:length]


def test_a_draft_continues_the_longest_earlier_match():
    tokens = [7, 8, 9, 0, *range(100, 130), 7, 8, 9, 1, 2, 3, 4, 5, 7, 8, 9, 0]
    tokens += [*range(100, 130), 7, 8, 9]
    assert draft(NgramDrafter(tokens), most=4) == [1, 2, 3, 4]
    assert draft(NgramDrafter(list(range(100)))) == []


def test_drafting_backs_off_when_it_fails_and_returns_for_a_long_run():
    tokens = [*range(500), *range(20)]
    drafter = NgramDrafter(tokens)
    assert draft(drafter)
    for _ in range(4):
        drafter.record(drafted=8, accepted=0)
    assert not draft(drafter)
    tokens += range(20, 400)
    assert draft(drafter)[:3] == [400, 401, 402]
