import pytest

from inglenook.chats.records import ChatSettings
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook_engine.requests import Sampling


@pytest.fixture
def form(qtbot):
    names = ["system_prompt", "thinking"]
    names += [f"sampling.{name}" for name in ("temperature", "seed", "stop")]
    form = Form(ChatSettings(), [FormRow(name, name) for name in names], 6)
    qtbot.addWidget(form)
    form.records = []
    form.changed.connect(form.records.append)
    form.show()
    return form


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [("temperature", ".5", 0.5), ("temperature", " 0,25", 0.25), ("seed", "4294967294", 2**32 - 2)],
)
def test_a_typed_number_reaches_the_record_and_an_empty_field_clears_it(form, name, typed, value):
    form.fields[f"sampling.{name}"].control.setText(typed)
    form.fields[f"sampling.{name}"].control.setText("")
    assert form.records == [ChatSettings(sampling=Sampling(**{name: value})), ChatSettings()]


@pytest.mark.parametrize("typed", ["warm", "-1", "101", "nan", "inf"])
def test_a_value_out_of_range_is_explained_and_changes_nothing(form, typed):
    field = form.fields["sampling.temperature"]
    field.control.setText(typed)
    assert form.records == []
    assert field.problem.isVisible()
    assert field.problem.text() == "Enter a number: at least 0, at most 100."


@pytest.mark.parametrize("typed", ["1.5", "1,000", "1e99"])
def test_a_whole_number_is_not_guessed_at(form, typed):
    form.fields["sampling.seed"].control.setText(typed)
    assert form.records == []


def test_stop_strings_are_one_to_a_line(form):
    form.fields["sampling.stop"].control.setPlainText("END\n\n\\nUser:\n")
    assert form.records[-1].sampling.stop == ("END", "\nUser:")


def test_showing_a_record_is_not_a_change_and_leaves_what_is_being_typed(form):
    form.fields["sampling.temperature"].control.setText("0.50")
    form.show_record(ChatSettings(thinking=False, sampling=Sampling(temperature=0.5, seed=7)))
    assert len(form.records) == 1
    assert form.fields["sampling.temperature"].control.text() == "0.50"
    assert form.fields["sampling.seed"].control.text() == "7"
    assert not form.fields["thinking"].control.isChecked()
