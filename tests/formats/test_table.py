import numpy as np
import pytest

from nocam.errors import NocamError
from nocam.formats import table as tables
from nocam.formats.table import METRES, find_header, read_table, write_table

NAN = np.nan


def is_header(names):
    return "time" in names and "left_x" in names


@pytest.fixture(params=[1, 60, 1 << 20], ids=["a row", "a few rows", "all"])
def read(request, tmp_path, monkeypatch):
    """Reads text, at every size of chunk."""
    monkeypatch.setattr(tables, "_CHUNK_CHARACTERS", request.param)

    def read(text):
        path = tmp_path / "walk.csv"
        path.write_bytes(text.encode())
        return read_table(path, is_header, lambda name: name in ("time", "left_x", "y"), "time, left_x, y")

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("time,left_x,y\n0.5,,-1.25\n1.5,2e-3,\n", [2, 3]),
        ("time,left_x,y\n0.5,NaN,-1.25\n1.5,.002,NA", [2, 3]),
        ("\ufefftime,left_x,y\r\n0.5,,-1.25\r\n1.5,2e-3,\r\n", [2, 3]),
        ("time,left_x,y\r0.5,,-1.25\r1.5,2e-3,\r", [2, 3]),
        ("time;left_x;y\n0,5;;-1,25\n1,5;2E-3;\n", [2, 3]),
        ("time\tleft_x\ty\t\n0,5\t\t-1,25\t\n1,5\t0,002\t\t\n", [2, 3]),
        ('"time","left_x","y"\n"0,5","","-1,25"\n"1,5","0,002",""\n', [2, 3]),
        ("sep=|\ntime|left_x|y\n0.5||-1.25\n1.5|2e-3|\n", [3, 4]),
        ("Walk; left\n# time, left_x\n\n Time , Left X,Y \n0.5, , -1.25\n\n,,\n# pause\n1.5, 2e-3,\n,,\n", [5, 9]),
        ("time,left_x,y\n[s],-,m\n0.5,,-1.25\n1.5,2e-3,\n", [3, 4]),
        ("# time,left_x,y\n0.5,nan,-1.25\n1.5,2e-3,nan\n", [2, 3]),
        ("time,left_x,y\n0.5,,-1.25,,\n1.5,2e-3,\n", [2, 3]),
        (',time,left_x,y,note\n0,0.5,,-1.25,"a, b\nc"\n1,1.5,2e-3,,é 1.2.3\n', [2, 4]),
    ],
)
def test_every_spelling_gives_the_same_numbers_and_true_lines(read, text, lines):
    table = read(text)
    np.testing.assert_array_equal(table.columns(["time", "left_x", "y"]), [[0.5, NAN, -1.25], [1.5, 0.002, NAN]])
    assert table.lines.tolist() == lines
    assert table.notes == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('time,left_x,y\n0,1,2\n\n1,"n/a,",2\n', 'line 4: left_x is "n/a,". Expected a number or an empty cell.'),
        ("time,left_x,y\n0,1,inf\n", 'line 2: y is "inf"'),
        ("time,left_x,y\n0,1,1e99\n", 'line 2: y is "1e99"'),
        ("time,left_x,y\n0,1_0,1\n", 'line 2: left_x is "1_0"'),
        ("time,left_x,y\n#N/A,1,1\n", 'line 2: time is "#N/A"'),
        ("time,left_x,y\n0,1\n1,1,2\n", "line 2: the row has 2 cells, and the header has 3"),
        ("time,left_x,y\n0,1,2\n1,5,1,2\n", "line 3: the row has 4 cells"),
        ("time,left_x,y,note\n0,1,2,a\n1,5,1,2,a\n", "line 3: the row has 5 cells"),
        ("time;left_x;y\n0,5;1.234;2\n", 'left_x is "1.234". Write every number with the same decimal mark'),
        ("time\tleft_x\ty\n0.5\t1,234\t2\n", 'left_x is "1,234". Write every'),
        ("time;left_x;y\n1;1,234;2\n", 'left_x is "1,234". Write every'),
        ('time,left_x,y,note\n0,1,2,"a\n1,1,2,b\n', "line 2: cannot be split"),
        ("time,left_x,Y,y\n0,1,2,3\n", "line 1: two columns are named y"),
        ("time,left_x,y\n\n", "no rows"),
        ("0,1,2\n", "no header row: it starts with '0,1,2'"),
        ("", "it is empty"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(NocamError, match=r"walk\.csv") as error:
        read(text)
    assert message in str(error.value)


@pytest.mark.parametrize("last", ["2,1", "2,1\n", "2,1,-", "2,1,1e-", "2,1\0\0\0"])
def test_a_last_line_cut_short_is_skipped_with_a_note(read, last):
    table = read(f"time,left_x,y\n1,1,2\n{last}")
    assert table.values.tolist() == [[1, 1, 2]]
    assert table.cut["time"] == 2
    assert "line 3" in table.notes[0]


def test_rows_of_empty_cells_keep_their_place(read):
    assert read("time,left_x,y\n,,\n1,1,1\n\n2,2,2\n,,\n3,3,3\n").places.tolist() == [0, 1, 3]


@pytest.mark.parametrize("header", ["time (s),left_x [mm],y (ft)", "time,left_x,y\ns,mm,ft"])
def test_stated_units_are_converted_or_refused(read, header):
    table = read(f"{header}\n1,1500,2\n")
    assert table.column("left_x", METRES) == [1.5]
    with pytest.raises(NocamError, match='y is in "ft"'):
        table.column("y", METRES)


def test_the_preamble_is_kept():
    assert find_header(b"// Rate: 60\r\ntime,left_x\r\n", is_header).preamble == "// Rate: 60"
    assert find_header(bytes(range(256)) * 300, is_header) is None


def test_missing_and_oversized_files(read, tmp_path, monkeypatch):
    with pytest.raises(NocamError, match="cannot be read"):
        read_table(tmp_path / "none.csv", is_header, bool, "")
    monkeypatch.setattr(tables, "MOST_GIGABYTES", 1e-8)
    with pytest.raises(NocamError, match="limit"):
        read("time,left_x,y\n1,1,2\n")


def test_writing_keeps_time_exactly_and_leaves_nan_empty(tmp_path):
    write_table(tmp_path / "out.csv", np.array([1.7e9 + 0.001, 1.7e9 + 1]), {"y": np.float32([NAN, 0.1])})
    assert (tmp_path / "out.csv").read_text() == "time,y\n1700000000.001,\n1700000001.0,0.1\n"
