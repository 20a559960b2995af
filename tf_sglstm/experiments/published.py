"""The papers' figures. They come from other data, and the report marks them so."""

from tf_sglstm.evaluation.settings import METRICS

BY_WIDTH = ("Bleu_1", "METEOR", "ROUGE_L", "CIDEr")
Published = tuple[str, tuple[str, ...], dict[str, tuple[float, ...]]]  # source, metrics, rows

TABLE2: Published = (
    "Xian and Tian's Table II, on FlickrNYC's long test text",
    METRICS,
    {
        "mrnn": (0.036, 0.019, 0.000, 0.000, 0.021, 0.084, 0.003),
        "mlstm-long": (0.310, 0.257, 0.216, 0.169, 0.145, 0.244, 0.696),
        "sglstm-corpus-ave": (0.237, 0.194, 0.160, 0.133, 0.122, 0.198, 1.270),
        "sglstm-glove-tfidf-50": (0.417, 0.381, 0.359, 0.339, 0.211, 0.365, 1.010),
        "sglstm-glove-ave-200": (0.426, 0.364, 0.333, 0.308, 0.190, 0.342, 2.384),
        "sglstm-glove-tfidf-300": (0.281, 0.279, 0.278, 0.276, 0.154, 0.248, 0.177),
    },
)
TABLE3: Published = (
    "Xian and Tian's Table III, on FlickrNYC's long test text",
    BY_WIDTH,
    {
        "sglstm-2048-4096": (0.163, 0.051, 0.112, 0.673),
        "sglstm-2048-2048": (0.417, 0.211, 0.365, 1.010),
        "sglstm-1024-2048": (0.310, 0.042, 0.125, 0.595),
        "sglstm-1024-1024": (0.023, 0.004, 0.016, 0.047),
    },
)
TABLE4: Published = (
    "Xian and Tian's Table IV, on COCO test2014",
    METRICS,
    {
        "mrnn, 5 references": (0.680, 0.506, 0.369, 0.272, 0.225, 0.499, 0.791),
        "sglstm, 5 references": (0.679, 0.499, 0.365, 0.269, 0.235, 0.499, 0.821),
        "mrnn, 40 references": (0.865, 0.760, 0.641, 0.529, 0.304, 0.640, 0.789),
        "sglstm, 40 references": (0.863, 0.753, 0.633, 0.519, 0.320, 0.643, 0.829),
    },
)
RERANK: Published = (
    "Li and Jin's table, on ImageCLEF 2015",
    ("METEOR",),
    {
        "nic": (0.1659,),
        "nic-hierse": (0.1781,),
        "nic-neivote": (0.1806,),
        "nic-finetuned": (0.1759,),
        "nic-finetuned-hierse": (0.1684,),
        "nic-finetuned-neivote": (0.1875,),
    },
)
PUBLISHED = {
    **dict.fromkeys(("paper", "small", "table2"), TABLE2),
    "table3": TABLE3,
    "table4": TABLE4,
    "rerank": RERANK,
}
