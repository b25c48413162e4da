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


def test_short_repeats_that_never_go_on_stop_being_drafted_and_long_ones_do_not():
    tokens = [1, 2, 3, 4, 5, 6, 99, *range(100, 200)]
    drafter, drafted = NgramDrafter(tokens), []
    for ending in range(200, 240):
        for token in (1, 2, 3, 4, 5, 6):
            tokens.append(token)
            last = draft(drafter)
        drafted.append(bool(last))
        tokens.append(ending)
    assert (drafted[0], drafted[-1]) == (True, False)
    tokens += range(100, 150)
    assert draft(drafter)[:3] == [150, 151, 152]
