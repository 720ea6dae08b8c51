"""Adds the diagram's legend, which explains the glyphs' colours and the connectors' styles."""

from dataclasses import replace

from nnrun.report import palette
from nnrun.report.drawing.glyphs import colour_key_text
from nnrun.report.drawing.line_styles import BROAD_BUNDLE_STYLE, RESIDUAL_STYLE, LineStyles
from nnrun.report.drawing.scene import FONT_SIZE, Box, Curve, Scene, TextLine
from nnrun.report.formatting import number_text, text_width

# In pixels. An entry is a sample, which is a dot or a line, and then its text.
ROW_HEIGHT = 22
DOT_DIAMETER = 14
LINE_LENGTH = 26
TEXT_GAP = 6
ENTRY_GAP = 16

WEAK_SAMPLE_FRACTION = 0.25  # of the full size: clearly thinner, and still plain to see


def add_legend(scene: Scene, fills: dict[str, str], styles: LineStyles, margin: float) -> None:
    """Grows the scene by a row for the glyphs and a row for the connectors. `fills` are colours by colour key."""
    texts = [colour_key_text(colour_key) for colour_key in fills]
    for (x, y), fill in zip(_add_entries(scene, texts, DOT_DIAMETER, margin), fills.values(), strict=True):
        radius = DOT_DIAMETER / 2
        scene.boxes.append(Box(x + radius, y, DOT_DIAMETER, DOT_DIAMETER, radius, fill, palette.border_for(fill)))

    samples = _line_samples(styles)
    texts = [text for text, _ in samples]
    for (x, y), (_, style) in zip(_add_entries(scene, texts, LINE_LENGTH, margin), samples, strict=True):
        scene.curves.append(replace(style, points=[(x, y), (x + LINE_LENGTH, y)]))


def _add_entries(scene: Scene, texts: list[str], sample_width: float, margin: float) -> list[tuple[float, float]]:
    """Writes the texts on a new row, wrapped to the scene's width. Returns where each one's sample starts."""
    sample_starts = []
    x = margin
    for index, text in enumerate(texts):
        width = sample_width + TEXT_GAP + text_width(text, FONT_SIZE)
        if index == 0 or x + width > scene.width - margin:
            x = margin
            scene.height += ROW_HEIGHT
        sample_starts.append((x, scene.height))
        scene.texts.append(TextLine(x + sample_width + TEXT_GAP, scene.height, text, FONT_SIZE, "start"))
        x += width + ENTRY_GAP
    return sample_starts


def _line_samples(styles: LineStyles) -> list[tuple[str, Curve]]:
    """The text and style of each sort of connector that the diagram has."""
    samples = []
    if strong := styles.full_size:
        weak = strong * WEAK_SAMPLE_FRACTION
        or_more = " or more" if styles.has_larger_weights else ""
        or_less = " or less" if styles.has_larger_weights else ""
        samples += [
            (f"weight +{number_text(strong, digits=2)}{or_more}", styles.for_weight(strong)),
            (f"+{number_text(weak, digits=2)}", styles.for_weight(weak)),
            (number_text(-weak, digits=2), styles.for_weight(-weak)),
            (number_text(-strong, digits=2) + or_less, styles.for_weight(-strong)),
        ]
    if "bundle" in styles.kinds:
        samples.append(("many links", BROAD_BUNDLE_STYLE))
    if "residual" in styles.kinds:
        samples.append(("residual: added as it is", RESIDUAL_STYLE))
    return samples
