import av
import numpy as np
import pytest

from support.fakes import pitch_of, tone
from voxline.media.files import AudioFileError, read_audio, wav_writer


@pytest.mark.parametrize(
    ("codec", "rate", "layout"),
    [("pcm_u8", 8000, "mono"), ("pcm_s24le", 44_100, "stereo"), ("pcm_f32le", 48_000, "stereo")],
)
def test_wav_files_of_any_kind_give_the_same_sound(tmp_path, codec, rate, layout):
    with av.open(path := tmp_path / "a b.wav", "w") as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        planes = np.stack([tone(1, rate)] * stream.codec_context.layout.nb_channels)
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.rate = rate
        file.mux([*stream.encode(frame), *stream.encode()])
    pcm = read_audio(path, 16_000, 2)
    assert (len(pcm), pitch_of(pcm, 16_000)) == (16_000, 600)
    assert pcm.std() == pytest.approx(tone(1).std(), rel=0.03)


def test_a_file_with_badly_encoded_metadata_is_read(tmp_path):
    with av.open(path := tmp_path / "tagged.wav", "w") as file:
        file.metadata["title"] = "cafe"
        stream = file.add_stream("pcm_s16le", rate=16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(1, 16_000)[None], format="fltp", layout="mono")
        frame.rate = 16_000
        file.mux([*stream.encode(frame), *stream.encode()])
    before, after = path.read_bytes().split(b"cafe")
    path.write_bytes(before + "café".encode("cp1252") + after)
    assert pitch_of(read_audio(path, 16_000, 2), 16_000) == 600


def test_a_file_that_is_too_long_empty_or_not_audio_is_named(tmp_path):
    with wav_writer(path := tmp_path / "x.wav", 24_000) as write:
        write(tone(3))
    with pytest.raises(AudioFileError, match=r"x\.wav is longer than 2 s"):
        read_audio(path, 16_000, 2)
    for content in (path.read_bytes()[:44], b"", b"plain words"):
        path.write_bytes(content)
        with pytest.raises(AudioFileError, match=r"x\.wav"):
            read_audio(path, 16_000, 2)
