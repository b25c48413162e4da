from inglenook_engine.errors import Failure, InglenookError


def test_our_own_errors_keep_their_words_and_others_are_named():
    assert str(Failure.of(InglenookError("It is full.")).exception()) == "It is full."
    assert Failure.of(KeyError(7)).message == "The engine met an error: KeyError: 7"
