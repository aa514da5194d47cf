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

    assert not repacks(k_quant, "icelake (AVX512_VNNI)")
    assert repacks(k_quant, "icelake (AVX512_VNNI)", repack=True)
    assert repacks(k_quant, "haswell (AVX2)") and repacks(k_quant, "sapphirerapids (AVX512_VNNI, AMX_INT8)")
    assert repacks(chat_model(), "icelake (AVX512_VNNI)")
