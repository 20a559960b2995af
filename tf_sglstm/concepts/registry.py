"""The detectors, by the name that --method takes. Listing them imports nothing."""

DETECTORS = {
    "neivote": "tf_sglstm.concepts.neivote:NeiVote",
    "hierse": "tf_sglstm.concepts.hierse:HierSE",
    "siglip": "tf_sglstm.concepts.siglip:SiglipConcepts",
    "fit": "tf_sglstm.concepts.siglip:SentenceFit",
}
