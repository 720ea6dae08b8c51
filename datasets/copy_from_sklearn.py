"""Write iris.arff and digits.csv from the copies that scikit-learn ships."""

from pathlib import Path

from sklearn.datasets import load_digits, load_iris

FOLDER = Path(__file__).parent


def iris():
    data = load_iris()
    lines = [
        "% Iris plants: measured by Edgar Anderson, published by R. A. Fisher in Annals of Eugenics 7 (1936).",
        "% Made from scikit-learn's copy. Lengths are in centimetres.",
        "@relation iris",
        *(f"@attribute {name.removesuffix(' (cm)').replace(' ', '_')} numeric" for name in data.feature_names),
        f"@attribute species {{{','.join(data.target_names)}}}",
        "@data",
    ]
    rows = zip(data.data, data.target_names[data.target], strict=True)
    return lines + [",".join([*map(str, row), species]) for row, species in rows]


def digits():
    data = load_digits()
    header = ",".join([*(f"p{number}" for number in range(1, 65)), "digit"])
    rows = zip(data.data.astype(int), data.target, strict=True)
    return [header, *(",".join(map(str, [*row, digit])) for row, digit in rows)]


if __name__ == "__main__":
    for name, lines in (("iris.arff", iris()), ("digits.csv", digits())):
        (FOLDER / name).write_text("\n".join(lines) + "\n", newline="\n")
