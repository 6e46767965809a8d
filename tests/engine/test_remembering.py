import os
import time

from jcmab.engine.remembering import remembering


def test_entries_are_kept_for_a_month(tmp_path):
    (tmp_path / "release").mkdir()
    for days in (29, 31):
        entry = tmp_path / "release" / str(days)
        entry.touch()
        os.utime(entry, (time.time() - days * 24 * 3600,) * 2)
    with remembering(tmp_path):
        assert [entry.name for entry in tmp_path.glob("*/*")] == ["29"]
