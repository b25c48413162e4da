import pytest
from ziamath import zmath

from inglenook.chats.markdown.tex import typeset


@pytest.mark.parametrize(
    ("written", "same_as"),
    [
        (r"\begin{cases} 1 \\[6pt] 2 \end{cases}", r"\begin{cases} 1 \\ 2 \end{cases}"),
        (r"\begin{equation} a \label{x} \end{equation}", "a"),
        (r"\begin{align} a &= b \nonumber \end{align}", r"\begin{align*} a &= b \end{align*}"),
        (r"\ce{H2O}", r"\text{H}_2\text{O}"),
        (r"\begin{array}{c|c} 1 & 2 \end{array}", r"\begin{matrix} 1 & \text{|} & 2 \end{matrix}"),
        ("50% + x", r"50\% + x"),
        (r"\text{5\% \& a}", r"\text{5% & a}"),
    ],
)
def test_spellings_that_the_typesetter_lacks_are_drawn_right(written, same_as):
    assert typeset(written, True).width == pytest.approx(typeset(same_as, True).width)


@pytest.mark.parametrize(
    "tex",
    [
        r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a} \tag{1}",
        r"\mathbb{E}\left[\sum_{i=1}^{n} \mathbf{x}_i^\top \hat{\theta}\right] \le \mathcal{O}(n)",
        r"\left[\begin{array}{cc|c} 1 & 2 & 3 \\ 4 & 5 & 6 \end{array}\right]",
        r"\lim_{x \to 0} \frac{\sin x}{x} \quad \color{red}{\boxed{1}} \pmod{7}",
        r"\int_0^\infty e^{-x^2}\,\mathrm{d}x \approx 0{,}886 \text{ für } \binom{n}{k}",
        r"\text{softmax}\left(\frac{QK^T}{\sqrt{d_k}}\right)V",
        r"\left[y_i \log\left(\frac{1}{1+e^{-\frac{(x_i-\mu)^2}{2\sigma^{2}}}}\right)\right]",
        r"\binom{n}{k_{1}} \bmod 3",
        r"\hat{y} + \bar{a} + \tilde{n} + \dot{x}",
        "1+" + r"\cfrac{1}{1+" * 5 + "x" + "}" * 5,
    ],
)
def test_usual_formulas_are_typeset(tex):
    assert typeset(tex, True)


@pytest.mark.parametrize(
    "tex",
    [
        r"\ce{SO4^2-}",
        r"\unknown{x}",
        r"\begin{tikzcd} a \end{tikzcd}",
        r"\text{速度}",
        r"\text{שלום}",
    ],
)
def test_what_would_be_drawn_wrong_is_left_as_tex(tex):
    assert typeset(tex, True) is None


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (r"\cfrac{1}{1+", "}"),
        (r"\sqrt{", "}"),
        ("x^{1+", "}"),
        (r"\left(", r"\right)"),
        ("{a", "}"),
    ],
)
def test_a_deep_formula_is_refused_before_any_layout(monkeypatch, opening, closing):
    laid_out = []
    monkeypatch.setattr(zmath, "Math", lambda *arguments: laid_out.append(arguments))
    assert typeset(opening * 20 + "x" + closing * 20, True) is None
    assert laid_out == []
