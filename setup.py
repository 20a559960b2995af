import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
COMMANDS = """audit caption concepts crawl evaluate experiment export prepare report rerank review
    search train"""

setup(
    name="tf_sglstm",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "tf_sglstm/__init__.py").read_text())[0],
    description="Trains a photo captioner from the noisy text that uploaders write.",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11,<3.14",
    packages=[*find_packages(include=["tf_sglstm*"]), "tf_sglstm.flags"],
    package_dir={"tf_sglstm.flags": "flags"},
    package_data={
        "tf_sglstm": ["builtin/*", "templates/*", "review/static/**/*", "text/*.txt"],
        "tf_sglstm.flags": ["*.flags"],
    },
    install_requires=(HERE / "requirements/ranges.txt").read_text().splitlines(),
    extras_require={
        "beam": ["apache-beam>=2.79,<3"],
        "build": ["inflect>=7,<8"],
        "gpu": ["tensorflow[and-cuda]"],
        "peer": ["num2words", "timm", "torch>=2.13", "transformers"],
        "test": [
            "apache-beam",
            "axe-playwright-python",
            "datasets",
            "hypothesis",
            "import-linter",
            "inflect",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "sacrebleu",
        ],
    },
    entry_points={
        "console_scripts": [
            f"sglstm-{name} = tf_sglstm.bin.{name}:main" for name in COMMANDS.split()
        ]
    },
)
