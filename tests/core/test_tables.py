import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppkit import tables
from mppkit.errors import InputError
from mppkit.tables import read_jcamp, read_samples, read_table, write_table

CLEAN = pd.DataFrame({"x": [0.5, 1234.5], "y": [-2.0, 3.25]})
quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "points.csv"

    def read(text, optional=()):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, ["x", "y"], optional)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0.5,-2\n1234.5,3.25",
        "\ufeffY , X\r\n-2, 0.5\r\n\r\n3.25, 1234.5\r\n,\r\n",
        "Trees at x and y;;\n;;\nid;x (m);y [m]\n#1;0,5;-2\n#2;1.234,5;3,25\n",
        'sep=,\n"","x","y"\n"1",0.5,\u22122\n"2","1,234.5",3.25\n',
        "# x y\n  0.5   -2\n# a comment\n1234.5  3.25 \n",
        "x\ty\tnote\n5e-1\t-2\ta, b\nx\ty\tnote\n1\u00a0234.5\t3.25\n",
        "Image\tObject type\tCentroid X µm\tCentroid Y µm\na b\tCell\t0.5\t-2\na b\tCell\t1234.5\t3.25\n",
        "CENTROID X ΜM,CENTROID Y ΜM\n0.5,-2\n1234.5,3.25\n",
        " ,Area,XM,YM,BX,BY\n1,3,0.5,-2,0,0\n2,3,1234.5,3.25,0,0\n",
        "tag,lx,ly,gx,gy\n1,0,0,0.5,-2\n2,0,0,1234.5,3.25\n",
        "Northing (m);UTM_Easting\n-2;0,5\n3,25;1234,5\n",
        "x,y,mass,tag\nµm,µm,kg,\n0.5,-2,1,a\n1234.5,3.25,2,b\n",
        "x;y\n\n(m);[-]\n0,5;-2\n1234,5;3,25\n",
        "Location_Center_X,Location_Center_Y\n0.5,-2\n1234.5,3.25\n",
        'x,y\n"0,5",-2,\n"1234,5","3,25",\n',
    ],
)
def test_tables_as_people_save_them(read, text):
    pd.testing.assert_frame_equal(read(text), CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,2\n3,4\n", "column named x, but has '1', '2'"),
        ("x,X,y\n1,2,3\n", "more than one column named x"),
        ("x,y\n1,2\n\n3,oops\n", "line 4: y is 'oops', not a finite number"),
        ("Centroid X µm,Centroid X px,y\n1,2,3\n", "or the like: 'Centroid X µm', 'Centroid X px'"),
        ("x error,y\n1,2\n", "column named x"),
        ("x,y\n1,2\n-,-\n", "line 3: x is '-'"),
        ("x,y,id\n-,-,7\n1,2,8\n", "line 2: x is '-'"),
        ("x,y\n(1.5),(2)\n1,2\n", "line 2: x is .*, not a finite number"),
        ("x,y\n1,inf\n", "line 2: y is 'inf'"),
        ("x,y\n#N/A,2\n", "line 2: x is '#N/A'"),
        ("x,y\n1\n", "line 2: y is empty"),
        ("x,y\n1,5,2,5\n", "line 2: has 4 values"),
        ("x;y\n1,234;5\n", "line 2: x is '1,234', where the comma may"),
        ("x;y\n1,5;2,5\n3.5;1\n", "line 3: x is '3.5', but other numbers"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_labels_and_optional_columns(read):
    table = read("x,y,Type,radius\n1,2,on,\n3,4,NA,\n", ["type", "radius", "angle"])
    assert table.to_dict("list") == {"x": [1, 3], "y": [2, 4], "type": ["on", "NA"]}
    assert read("x,y,type\n1,2,2.0\n", ["type"])["type"].tolist() == [2]
    assert read("x,y,type\n", ["type"]).shape == (0, 3)


def test_named_columns_and_gaps():
    given = pd.DataFrame(
        {"x": [9, 9, 9], "E (m)": ["1,5", "NA", ""], "E (ft)": 0, "Species": ["'+", None, "oak"]}
    )
    table = read_table(given, ["x", "type"], names={"x": "e (m)"}, gaps=True)
    assert table.fillna(0).to_dict("list") == {"x": [1.5, 0, 0], "type": ["+", 0, "oak"]}


def test_data_frames():
    pd.testing.assert_frame_equal(read_table(CLEAN.rename(columns=str.upper), ["x", "y"]), CLEAN)
    with pytest.raises(InputError, match="row 1: y is empty"):
        read_table(CLEAN.assign(y=[1, np.nan]), ["x", "y"])


def test_limit_on_rows(read, monkeypatch):
    monkeypatch.setattr(tables.named, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 2 rows"):
        read("x,y\n" + "1,2\n" * 3)


@quick
@given(st.sampled_from(["", "x,y\n", "x;y;type\n", "x y\n"]), st.text('xy0123,,;.\t\n\n\r" -e#\0é'))
def test_any_text_gives_numbers_or_one_line(read, header, text):
    try:
        table = read(header + text, ["type"])
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(table[["x", "y"]].to_numpy(float)).all()


@quick
@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=5))
def test_round_trip_keeps_every_digit(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    table = pd.DataFrame(rows, columns=["x", "y"], dtype=float)
    write_table(table, path)
    pd.testing.assert_frame_equal(read_table(path, ["x", "y"]), table, check_exact=True)


def test_text_is_never_a_formula(tmp_path):
    write_table(pd.DataFrame({"name": ["=1+1", "a,b"], "n": [-1, 2], "f": [0.5, np.nan]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == 'name,n,f\n\'=1+1,-1,0.5\n"a,b",2,\n'


@pytest.mark.parametrize(
    "text",
    [
        "1.5,10\n2.5,-20\n3.5,30\n",
        "Wavelength (nm),Abs\r\n1.5,10\r\n2.5,-20\r\n3.5,30\r\n",
        'Sample "7\nPoints;3\nScan 200 to 800\n\n1,5;10\n2,5;-20\n3,5;30\n>>>End<<<\n',
        "# 2theta counts\n  1.5   10\n  2.5  -20\n  3.5   3e1\n",
        "1,5\t10\t\n2,5\t-20\t\n3,5\t30\t\n",
        "1,5 10\n2,5 -20\n3,5 30\n",
        "1.5, 10\n2.5, -20\n3.5, 30",
        "id,Y,x (s)\n,counts,s\n1,10,1.5\n2,-20,2.5\n3,30,3.5\n",
        "1.5\t10\n2.5 -20\n3.5  30\x1a",
        "Slit 1.5 nm,2\nMode,Abs\n200,800\nt,v\n1.5,10\n2.5,-20\n3.5,30\n",
        "#0.5,7\n1.5,10\n#lamp\n2.5,-20\n3.5,30\n",
        "#1,1.5,10\n#2,2.5,-20\n#3,3.5,30\n",
        "name,t,signal\na,1.5,10\nb,2.5,-20\nc,3.5,30\n",
    ],
)
def test_a_curve_is_read_as_instruments_write_it(text, tmp_path):
    (tmp_path / "a.txt").write_text(text, newline="")
    assert read_samples(tmp_path / "a.txt").values.tolist() == [[1.5, 10], [2.5, -20], [3.5, 30]]


def test_a_curve_may_lack_values(tmp_path):
    (tmp_path / "a.csv").write_text("t,v\n1,5\n2,\n3,NaN\n4,7\n5,6\n")
    assert read_samples(tmp_path / "a.csv")["y"].fillna(0).tolist() == [5, 0, 0, 7, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n2,1,4\n3,5,6\n", "has 3 columns of numbers"),
        ("a\n1\n2\n", "no two columns"),
        ("1,5\n2,6\nlamp change\n3,1\n4,2\n", "line 3: x is 'lamp change'"),
        ("t,v\nabout 1.5,5\n2,6\n3,1\n", "line 2: x is 'about 1.5'"),
        ("1,5\n2,6,5\n3,1\n4,2\n", "line 2: has more numbers"),
        ("1\t5\n2\t6\n3\t1\n4 2\n", "line 4: its numbers are not separated as those above"),
        ("#DIV/0!,5\n2,6\n3,1\n", "line 1: x is '#DIV/0!'"),
        ("##TITLE=a\n##JCAMP-DX=4.24\n##YFACTOR=0.5\n1 10\n2 20\n", "a name that ends in .jdx"),
        ("counts,angle\n5,1\n9,2\n4,3\n", "only its second column is in order"),
    ],
)
def test_an_unclear_curve_is_refused(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_samples(tmp_path / "a.csv")


EXPORT = (
    "Laser;532,07\nPixel;Wavelength;Raman Shift;Raw data #1;Dark Subtracted #1;\n"
    "0;  ;  ;9;8;\n1;540;1,5;11;10;\n2;541;2,5;21;20;\n3;542;3,5;31;30;\n4;  ;  ;9;8;\n"
)


@pytest.mark.parametrize(
    ("name", "text", "headings", "errors"),
    [
        ("a.xye", "1.5 10 3\n2.5 20 4\n3.5 30 5\n", {}, [3, 4, 5]),
        ("a.xye", "1.5 10 3\n2.5 20 4\n3.5 30 5\n", {"error": ""}, None),
        ("a.dat", "At 20 °C\n# 2theta I su\n1.5 10 3\n2.5 20 4\n3.5 30 5\nEnd\n", {}, [3, 4, 5]),
        ("a.dat", "3 10 1.5\n4 20 2.5\n5 30 3.5\n", {"x": "3", "y": "2", "error": "1"}, [3, 4, 5]),
        ("a.csv", "n,Time,flux,flux_err\n1,1.5,10,3\n2,2.5,20,4\n3,3.5,30,5\n", {}, [3, 4, 5]),
        ("a.csv", "t,254,280\n1.5,1,10\n2.5,2,20\n3.5,3,30\n", {"x": "t", "y": "280"}, None),
        ("a.txt", EXPORT, {}, None),
    ],
)
def test_a_curve_among_more_columns(name, text, headings, errors, tmp_path):
    (tmp_path / name).write_text(text, encoding="latin-1")
    table = read_samples(tmp_path / name, headings, ["error"]).to_dict("list")
    assert table.pop("error", None) == errors
    assert table == {"x": [1.5, 2.5, 3.5], "y": [10, 20, 30]}


def test_a_choice_of_columns_is_left_to_the_user():
    table = pd.DataFrame({"time": [1, 2], "signal 1": [5, 6], "signal 2": [7, 8]})
    with pytest.raises(InputError, match="'time', 'signal 1', 'signal 2'; say which .* --column"):
        read_samples(table)
    assert read_samples(table, {"y": "signal 2"}).attrs["names"] == {"x": "time", "y": "signal 2"}


def test_jcamp_dx(tmp_path):
    head = (
        "##TITLE=a\n##XUNITS=1/CM\n##YFACTOR=0.5\n##FIRSTX=4\n##LASTX=1\n##NPOINTS=4\n##XYDATA=(X++(Y..Y))\n"
    )
    path = tmp_path / "a.jdx"
    path.write_text(head + "4A0KK\n2A4l\n##END=\n")
    assert read_jcamp(path).to_dict("list") == {"x (1/CM)": [4, 3, 2, 1], "y": [5, 6, 7, 5.5]}
    for damaged in "4A0KK\n", "4A0KK\n2A5l\n":
        path.write_text(head + damaged)
        with pytest.raises(InputError, match="is damaged"):
            read_jcamp(path)


@pytest.mark.parametrize(("title", "first"), [("5 1", 0.4), ("1 5", 0.4), ("0.5 5", 0.5), ("7 1", 7)])
def test_a_first_line_that_counts_the_samples_is_a_title(tmp_path, title, first):
    (tmp_path / "a.dat").write_text(f"{title}\n0.4 3\n0.3 9\n0.2 2\n0.1 4\n0 3\n")
    assert read_samples(tmp_path / "a.dat")["x"][0] == first


def test_a_curve_with_nullable_columns_may_have_an_empty_row():
    table = pd.DataFrame({"x": [1, None, 3], "y": [5, None, 7]}).convert_dtypes()
    assert read_samples(table).to_numpy().tolist() == [[1, 5], [3, 7]]
