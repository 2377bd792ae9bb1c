import pytest

from recurra import events


@pytest.fixture
def read_rows(tmp_path):
    """Read rows separated by slashes, as a CSV file."""

    def read(rows, header="id,start,stop,event,death", **options):
        path = tmp_path / "rows.csv"
        path.write_text("\n".join([header, *rows.split(" / ")]) + "\n", encoding="utf-8")
        return events.read(path, **options)

    return read
