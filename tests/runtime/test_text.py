import pytest

from fastelm._runtime.text import spreadsheet_text, terminal_text


def test_terminal_text_spells_out_what_a_terminal_would_obey():
    assert terminal_text("\x1b[31mred\n\u202e\x9b") == r"\x1b[31mred\n\u202e\x9b"
    assert terminal_text("café 谷 [b]") == "café 谷 [b]"


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"])
def test_formulas_become_text(cell):
    assert spreadsheet_text(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["-1", "+1", "-1.5e-3", "+", "-", "a=b", "<=50K", ""])
def test_ordinary_labels_are_untouched(cell):
    assert spreadsheet_text(cell) == cell
