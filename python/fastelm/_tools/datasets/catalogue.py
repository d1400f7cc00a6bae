"""The named datasets: their columns, their class counts and where they are published."""

from dataclasses import dataclass, field

_UCI = "ml/machine-learning-databases"


@dataclass(frozen=True)
class Entry:
    features: list[str]
    classes: dict[int | str, int]  # rows of each label
    uci: str = ""  # the file's path on UCI's server, and after "#" its name inside a zip
    openml: int = 0
    label_first: bool = False
    relabel: dict[int | str, int | str] = field(
        default_factory=dict
    )  # the download's labels, and ours


def _numbered(prefix: str, n: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(1, n + 1)]


def _words(text: str) -> list[str]:
    return text.split()


_NUCLEUS = _words(
    "radius texture perimeter area smoothness compactness concavity concave_points symmetry "
    "fractal_dimension"
)
_FOREST = [
    name
    for kind in ("", "pred_minus_obs_H_", "pred_minus_obs_S_")
    for name in _numbered(f"{kind}b", 9)
]
DATASETS = {
    "australian": Entry(
        _numbered("A", 14), {0: 383, 1: 307}, f"{_UCI}/statlog/australian/australian.dat"
    ),
    "breast_cancer": Entry(
        [f"{name}_{kind}" for kind in ("mean", "se", "worst") for name in _NUCLEUS],
        {"B": 357, "M": 212},
    ),
    "wine_red": Entry(
        _words(
            "fixed_acidity volatile_acidity citric_acid residual_sugar chlorides "
            "free_sulfur_dioxide total_sulfur_dioxide density pH sulphates alcohol"
        ),
        {3: 10, 4: 53, 5: 681, 6: 638, 7: 199, 8: 18},
        f"{_UCI}/wine-quality/winequality-red.csv",
    ),
    "musk": Entry(_numbered("f", 166), {0: 5581, 1: 1017}, openml=1116),
    "sonar": Entry(
        _numbered("band", 60),
        {"M": 111, "R": 97},
        f"{_UCI}/undocumented/connectionist-bench/sonar/sonar.all-data",
    ),
    "eye_state": Entry(
        _words("AF3 F7 F3 FC5 T7 P7 O1 O2 P8 T8 FC6 F4 F8 AF4"),
        {0: 8257, 1: 6723},
        f"{_UCI}/00264/EEG%20Eye%20State.arff",
    ),
    "dry_bean": Entry(
        _words(
            "Area Perimeter MajorAxisLength MinorAxisLength AspectRation Eccentricity ConvexArea "
            "EquivDiameter Extent Solidity roundness Compactness"
        )
        + _numbered("ShapeFactor", 4),
        {
            "BARBUNYA": 1322,
            "BOMBAY": 522,
            "CALI": 1630,
            "DERMASON": 3546,
            "HOROZ": 1928,
            "SEKER": 2027,
            "SIRA": 2636,
        },
        "static/public/602/dry+bean+dataset.zip#DryBeanDataset/Dry_Bean_Dataset.arff",
    ),
    "ionosphere": Entry(
        _numbered("a", 34), {"b": 126, "g": 225}, f"{_UCI}/ionosphere/ionosphere.data"
    ),
    "dna": Entry(
        _numbered("A", 180),
        {"ei": 767, "ie": 765, "n": 1654},
        openml=40670,
        relabel={1: "ei", 2: "ie", 3: "n"},
    ),
    "vehicle": Entry(
        _words(
            "COMPACTNESS CIRCULARITY DISTANCE_CIRCULARITY RADIUS_RATIO PR.AXIS_ASPECT_RATIO "
            "MAX.LENGTH_ASPECT_RATIO SCATTER_RATIO ELONGATEDNESS PR.AXIS_RECTANGULARITY "
            "MAX.LENGTH_RECTANGULARITY SCALED_VARIANCE_MAJOR SCALED_VARIANCE_MINOR "
            "SCALED_RADIUS_OF_GYRATION SKEWNESS_ABOUT_MAJOR SKEWNESS_ABOUT_MINOR "
            "KURTOSIS_ABOUT_MAJOR KURTOSIS_ABOUT_MINOR HOLLOWS_RATIO"
        ),
        {"bus": 218, "opel": 212, "saab": 217, "van": 199},
        openml=54,
    ),
    "iris": Entry(
        _words("sepal_length sepal_width petal_length petal_width"),
        {"Iris-setosa": 50, "Iris-versicolor": 50, "Iris-virginica": 50},
    ),
    "forest_types": Entry(
        _FOREST,
        {"d": 105, "h": 38, "o": 46, "s": 136},
        f"{_UCI}/00333/ForestTypes.zip#testing.csv",
        label_first=True,
    ),
    "forest_types_198": Entry(
        _FOREST,
        {"d": 54, "h": 48, "o": 37, "s": 59},
        f"{_UCI}/00333/ForestTypes.zip#training.csv",
        label_first=True,
    ),
    "pima": Entry(
        _words("pregnancies glucose blood_pressure skin_thickness insulin bmi pedigree age"),
        {0: 500, 1: 268},
        openml=37,
        relabel={"tested_negative": 0, "tested_positive": 1},
    ),
    "fertility": Entry(
        _words(
            "season age childish_diseases accident surgery high_fevers alcohol smoking "
            "hours_sitting"
        ),
        {"N": 88, "O": 12},
        f"{_UCI}/00244/fertility_Diagnosis.txt",
    ),
}
