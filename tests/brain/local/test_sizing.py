import gguf
import pytest

from brain.local import sizing
from brain.local.settings import LocalSettings
from tests.support.models import chat_model

pytestmark = pytest.mark.slow


def test_weights_are_repacked_unless_the_cpu_reads_k_quants_faster_as_they_are(tmp_path, monkeypatch):
    k_quant = tmp_path / "k.gguf"
    k_quant.write_bytes(chat_model().read_bytes())
    field = gguf.GGUFReader(k_quant, "r+").fields["general.file_type"]
    field.parts[field.data[0]][0] = gguf.LlamaFileType.MOSTLY_Q4_K_M

    def repacks(path, kernels, **settings):
        monkeypatch.setattr(sizing, "cpu_backend", lambda: kernels)
        return sizing.repacks(path, LocalSettings(**settings))

    assert not repacks(k_quant, "icelake (AVX2, AVX512_VNNI)") and not repacks(k_quant, "haswell (AVX2)")
    assert repacks(k_quant, "haswell (AVX2)", repack=True)
    assert repacks(k_quant, "native (NEON)") and repacks(k_quant, "sapphirerapids (AVX2, AMX_INT8)")
    assert repacks(chat_model(), "haswell (AVX2)")
