"""Settings of the audit."""

from dataclasses import dataclass

from tf_sglstm.options import Settings, option


@dataclass(frozen=True)
class AuditSettings(Settings):
    """The audit"""

    keep_above: float = option(0.5, "Keep a sentence this likely to be true.", 1e-6, 1 - 1e-6)
