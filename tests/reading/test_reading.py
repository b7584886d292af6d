import bz2
import datetime
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.reading.tables import read_blocks, read_table

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")

CLEAN = "city,pay,day,ok\nZürich,1234.5,2024-01-31,true\nBern,,2024-02-01,false\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "Bern"],
        "pay": [1234.5, np.nan],
        "day": np.array(["2024-01-31", "2024-02-01"], dtype="datetime64[us]"),
        "ok": [True, False],
    }
)


def stream(content):
    return io.BytesIO(content if isinstance(content, bytes) else content.encode())


def read(content, **options):
    return read_table(stream(content), **options)


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", text)
    return buffer.getvalue()


TWINS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "german": "city;pay;day;ok\nZürich;1.234,5;31.01.2024;TRUE\nBern;-;01.02.2024;False\n",
    "american": 'city,pay,day,ok\nZürich,"$1,234.50",1/31/24,true\nBern,N/A,2/1/24,false\n',
    "french": CLEAN.replace(",", ";").replace("1234.5", "1\u202f234,5"),
    "month names": CLEAN.replace("2024-01-31", '"Jan 31, 2024"').replace("2024-02-01", "1-Feb-24"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "utf-32": CLEAN.encode("utf-32"),
    "dos": CLEAN + "\x1a",
    "zip": zipped(CLEAN),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , ").replace("Bern", '"Bern"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiter": CLEAN.replace("e\n", "e,\n"),
}


@pytest.mark.parametrize("twin", TWINS)
def test_an_ordinary_file_reads_as_its_clean_twin(twin):
    assert_frame_equal(read(TWINS[twin]), EXPECTED)


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252"),
        (CLEAN.replace("ok\n", "ok\n,(CHF),,\n"), "units"),
        *((CLEAN.replace("ok\n", f"ok\n,{unit},-,\n"), "units") for unit in ("$", "R$", "%", "°C")),
        (CLEAN.replace("ok\n", "ok\n,$,,\n"), "units"),
        ("\n" + CLEAN.replace("\n", "\n\n,,,\n"), "every cell empty"),
        ("Pay report\n" + CLEAN, "line 2"),
        ("Pay report,,,\nExported:,2024-05-01,,\n,,,\n" + CLEAN, "line 4"),
        (CLEAN + "Total,1234.5,,\n\nSource: payroll\n", "Skipped 2 lines"),
        (CLEAN.replace("Bern", "city,pay,day,ok\nBern"), "Skipped 1 line"),
    ],
)
def test_a_judgement_about_a_file_comes_with_a_notice(content, notice):
    with pytest.warns(DataWarning, match=notice):
        assert_frame_equal(read(content), EXPECTED)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1.234;a\n", {"decimal": ","}, [1234]),
        ("x;y\n1,234;a\n", {"thousands": ","}, [1234]),
        ('x,y\n"1,234",a\n', {"thousands": "'"}, [1.234]),
        ("x;y\n1,234;a\n1 000;b\n", {"thousands": " "}, [1.234, 1000]),
        ("x;y\n1.234;a\n", {"thousands": "'"}, [1.234]),
        ("x;y\n1.234;0,5\n", {}, [1234]),
        ("x,y\n1.234,a\n", {}, [1.234]),
        ("x,y\n1,a\n", {"missing": None, "text_columns": None}, [1]),
        ("x\n7%\n0\n", {}, [0.07, 0]),
        ("x\n(5)\n−2\n1e3\n", {}, [-5, -2, 1000]),
        ("x\n31/01/24\n01/02/24\n", {}, [*pd.date_range("2024-01-31", periods=2)]),
        (
            "x\n31/12/20\n31/12/21\n",
            {"day_first": True},
            [*pd.to_datetime(["2020-12-31", "2021-12-31"])],
        ),
        ("x\n5-\n１．５\n", {}, [-5, 1.5]),
        ("x\nNew\u00a0York\n", {}, ["New York"]),
        ("x,y\ntotal,1\npart,2\ntotal,3\n", {}, ["total", "part", "total"]),
        ("x\n1\n\n2\n\n", {}, [1, None, 2]),
        ("x,,y\na,b,NA\nc,d,1\n", {}, ["a", "c"]),
        ("x\n$5\n€5\n", {}, ["$5", "€5"]),
        ("x\n007\n12\n", {}, ["007", "12"]),
        ("x\n9007199254740993\n", {}, ["9007199254740993"]),
        ("x\nNone\nsome\nNA\n", {}, ["None", "some", None]),
        ("x\nNa\nK\nNA\nNaT\nNat\n", {}, ["Na", "K", None, None, "Nat"]),
        ("x\n1\nNa\n", {}, [1, None]),
        ("x\ntrue\nNan\n", {}, [True, None]),
        ("x\nEU\nNA\nSA\n", {}, ["EU", "NA", "SA"]),
        ("x\n1.0\nNA\n", {"text_columns": ["x"]}, ["1.0", "NA"]),
        ("x\n-999\n1\n", {"missing": ["-999"]}, [None, 1]),
        ('x\n1\n""\n2\n', {}, [1, None, 2]),
        ('x,y\n"a\n""b""",1\n', {}, ['a\n"b"']),
        ("x\n01/02/2024\n", {"day_first": True}, [pd.Timestamp("2024-02-01")]),
        ("x\n1/31/2024 12:30 AM\n", {}, [pd.Timestamp("2024-01-31 00:30")]),
        ("x\n2024-01-31T12:00+02:00\n", {}, [pd.Timestamp("2024-01-31 10:00")]),
        ("x,y\n1,01/02/2024\n", {"columns": ["x"]}, [1]),
        ("x,,y\na,b,c\nd,e,f\n", {}, ["a", "d"]),
        ("a,b\nx,y\n1,2\n", {"header_line": 2}, [1]),
        ("x y\n1  2\n", {"delimiter": " "}, [1]),
        ("x,y\n", {}, []),
        ("x,y\n$,1\n$$,2\n", {}, ["$", "$$"]),
        ('x\ty\n"Big" Al\t1\n', {}, ["Big Al"]),
        ("x\n1.2.24\n1.3.24\n", {}, ["1.2.24", "1.3.24"]),
        ("x\nMarket 5 2024\n", {}, ["Market 5 2024"]),
        ("x\n31/01/2024 25:00\n", {}, ["31/01/2024 25:00"]),
        ('x\n"Tue, Sept 3rd, 2024"\n2024-09-04\n', {}, [*pd.date_range("2024-09-03", periods=2)]),
        (
            "x\n31.12.68\n31.12.69\n",
            {"day_first": True},
            [*pd.to_datetime(["2068-12-31", "1969-12-31"])],
        ),
    ],
)
def test_cells_get_the_right_value(content, options, expected):
    assert [None if pd.isna(cell) else cell for cell in read(content, **options)["x"]] == expected


def test_a_lone_thousands_comma_in_a_comma_file_gives_a_notice():
    with pytest.warns(DataWarning, match="read as 1234.*--decimal"):
        assert read('x,y\n"1,234",a\n')["x"].tolist() == [1234]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("\n,,\n", {}, "empty"),
        ("a,a\n1,2\n", {}, "duplicate column names: 'a'"),
        ("a,b\n1,2\n3\n4,5\n", {}, "Line 3 .* 1 cell"),
        ("a,b\n1,2\n3,4,\n4,5\n", {}, "Line 3 .* 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "Line 2"),
        ('a,b\n1,"x\n2,y\n', {}, "quote opened on line 2"),
        ("5.1,a\n4.9,b\n", {}, "Line 1 .* looks like data"),
        ("red,round\nblue,round\nred,flat\n", {}, "have 'red', 'round'.*header_line=0"),
        ("y,n,y\nn,n,y\ny,y,n\n", {}, "header_line=0"),
        ("on,up\noff,down\n" * 9, {}, "header_line=0"),
        ("0,cat\n1,dog\n0,dog\n1,cat\n", {}, "header_line=0"),
        ("a,b\nc\nd,e\n", {"header_line": 0}, "Line 2 .* most rows have 2"),
        ("% it's \"iris\n\n@RELATION iris\n@ATTRIBUTE x REAL\n@DATA\n1\n", {}, "ARFF"),
        (gzip.compress(b"@relation\tr\r\n@data\r\n", mtime=0), {}, "ARFF"),
        ("x\n1,5\n2,5\n", {}, "--delimiter"),
        ("x;y\n5;a\n1.234;a\n", {}, "'1.234' on line 3.*1.234 or 1234.*--decimal"),
        ("x\ty\n1,234\ta\n", {}, "--decimal"),
        ("x\n01/02/2024\n", {}, "2024-02-01 or 2024-01-02.*--day-first"),
        ("x\n13/02/2024\n", {"day_first": False}, "line 2.*contradicts"),
        (CLEAN.encode() + b"Gen\xe8ve,1,,\n", {}, "Line 4.*--encoding"),
        (CLEAN.replace("Bern", "Be\0rn"), {}, "not text"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "Line 2.*--encoding"),
        (CLEAN, {"encoding": "utf-16"}, "Line 1.*--encoding"),
        (bytes(range(256)), {}, "not text"),
        (TWINS["gzip"][:-9], {}, "Cannot read"),
        (TWINS["zip"][:-9], {}, "damaged"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN, {"encoding": 5}, "encoding='5' .* unknown"),
        (CLEAN, {"delimiter": 9}, "delimiter=9 .* one character"),
        (CLEAN, {"delimiter": [",", ";"]}, "one character"),
        ("x\n01/02/2024\n", {"day_first": "no"}, "day_first='no' must be True or False"),
        (CLEAN, {"decimal": ",", "thousands": ","}, "--thousands"),
        (CLEAN, {"columns": ["City"]}, "Did you mean 'city'"),
    ],
)
def test_a_doubtful_or_broken_file_is_refused_with_its_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_letter_far_down_a_file_decides_its_encoding_or_is_named():
    rows = b"Bern,1\n" * 20_000
    with pytest.warns(DataWarning, match="Windows-1252"):
        assert read(b"x,y\n" + rows + b"Gen\xe8ve,2\n")["x"].iloc[-1] == "Genève"
    with pytest.raises(InputError, match=r"Line 20003 .*--encoding"):
        read("x,y\nZürich,0\n".encode() + rows + b"Gen\xe8ve,2\n")


def test_a_path_that_is_no_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no file .*absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


def test_standard_input_and_text_streams_are_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream(TWINS["gzip"])))
    assert_frame_equal(read_table("-"), EXPECTED)
    assert_frame_equal(read_table(io.StringIO(CLEAN)), EXPECTED)


@pytest.mark.parametrize(
    ("write", "module", "extra"),
    [("to_parquet", "pyarrow", "parquet"), ("to_excel", "python_calamine", "excel")],
)
def test_typed_formats_are_read_or_name_their_extra(write, module, extra, monkeypatch):
    getattr(EXPECTED, write)(buffer := io.BytesIO(), index=False)
    content = buffer.getvalue()
    assert_frame_equal(read(content), EXPECTED)
    blocks = list(read_blocks(stream(content), rows=1, columns=["city"]))
    assert_frame_equal(blocks[1], EXPECTED[["city"]][1:])
    with pytest.raises(InputError, match="damaged"):
        read(content[:-40])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module, None)
        with pytest.raises(InputError, match=rf"pymc-forest\[{extra}\]"):
            read(content)


def test_a_sheet_is_chosen_by_name_or_position():
    with pd.ExcelWriter(buffer := io.BytesIO()) as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame({"x": [1.234], "y": 0}).to_excel(book, sheet_name="first", index=False)
        EXPECTED.to_excel(book, sheet_name="pay", index=False, startrow=2, startcol=1)
    for sheet in ("pay", 3, "3"):
        assert_frame_equal(read(buffer.getvalue(), sheet=sheet, decimal=","), EXPECTED)
    with pytest.warns(DataWarning, match="--sheet"):
        assert read(buffer.getvalue())["x"].tolist() == [1.234]
    with pytest.raises(InputError, match="Did you mean 'pay'"):
        read(buffer.getvalue(), sheet="Pay")


def test_a_block_is_read_by_the_conventions_of_later_ones():
    first, _ = read_blocks(stream("x\tday\n1.234\t01/02/2024\n0,5\t01/13/2024\n"), rows=1)
    assert first.iloc[0].tolist() == [1234, pd.Timestamp("2024-01-02")]


def test_blocks_that_contradict_each_other_are_refused():
    with pytest.raises(InputError, match=r"line 3.*contradicts the lines above"):
        list(read_blocks(stream("x\n13/01/2024\n01/13/2024\n"), rows=1))


def test_each_row_alone_gives_the_features_that_it_has_in_the_file():
    header, *lines = ["code,n,area,gap", "007,1,NA,", "7,1.0,EU,2", "x,2.5,SA,3", "1.0,3,None,"]
    whole = read("\n".join([header, *lines]))
    binarizer = Binarizer().fit(whole)
    for line, expected in zip(lines, binarizer.transform(whole), strict=True):
        alone = read(f"{header}\n{line}", text_columns=binarizer.text_columns)
        assert binarizer.transform(alone).tolist() == [expected.tolist()]


@pytest.mark.parametrize("aside", [{"columns": ["x"]}, {"text_columns": ["other"]}])
@pytest.mark.parametrize(
    ("cell", "against", "agreeing", "usual"),
    [
        ("1.234", "0,19", "0.19", 1.234),
        ("01.02.2024", "12/31/2024", "31/12/2024", pd.Timestamp("2024-02-01")),
    ],
)
def test_a_value_never_depends_on_which_other_columns_are_read(
    aside, cell, against, agreeing, usual
):
    assert read(f"x\tother\n{cell}\t{against}\n")["x"][0] != usual
    with pytest.raises(InputError, match="which could be"):
        read(f"x\tother\n{cell}\t{against}\n", **aside)
    assert read(f"x\tother\n{cell}\t{agreeing}\n", **aside)["x"][0] == usual


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_a_padded_number_leaves_the_others_their_decimal_mark(rows):
    binarizer = Binarizer(cuts={"x": [10, 1000]}).fit({"x": [1, 50, 2000]})
    blocks = read_blocks(stream("x;y\n050;a\n1.234;a\n2.500;a\n"), rows=rows, thousands=".")
    features = np.vstack([binarizer.transform(block) for block in blocks])
    assert features.tolist() == [[True, False], [True, True], [True, True]]


def test_a_row_of_empty_cells_is_not_skipped_in_silence_unless_it_is_last():
    with pytest.warns(DataWarning, match=r"1 row of .* every cell empty.* Lines: 3\.$"):
        assert read("a,b\n1,2\n,\n3,4\n,\n")["a"].tolist() == [1, 3]
    assert len(read("a,b\n1,2\n\n3,4\n,\n")) == 2


@pytest.mark.parametrize("path", ["~new.csv", "~/~new.csv"])
def test_a_tilde_is_the_home_folder_only_where_it_names_one(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~new.csv").write_text("a,b\n1,2\n")
    assert read_table(path).to_dict("list") == {"a": [1], "b": [2]}


@pytest.mark.parametrize("rows", [1, 9])
def test_a_file_without_a_header_keeps_every_row(rows):
    blocks = read_blocks(
        stream("0,1\n(a),(b)\n0,1\n"), rows=rows, header_line=0, text_columns=[0, 1]
    )
    assert pd.concat(blocks).to_dict("list") == {"0": ["0", "(a)", "0"], "1": ["1", "(b)", "1"]}


def test_a_name_may_be_a_level_of_its_column():
    assert len(read("smoker,male,age\nsmoker,female,30\nnever,male,41\n")) == 2
    with pytest.warns(DataWarning, match="have 'spam'.*header_line=0"):
        assert len(read("text,spam\nhello,ham\nwin,spam\n")) == 2


def test_a_row_like_the_header_is_data_where_every_name_is_a_value():
    assert len(read("big,red\nbig,blue\nsmall,red\nbig,red\n", header_line=1)) == 3
    with pytest.warns(DataWarning, match="the header again"):
        assert len(read("a,b\nx,1\ny,2\n" * 5)) == 10


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([2.125, "7,5", 1000], {}, [2.125, 7.5, 1000]),
        ([2.125, "2.125"], {"decimal": ","}, [2.125, 2125]),
        ([2.125, "1,000.5"], {}, [2.125, 1000.5]),
        ([2.125, "many"], {"decimal": ","}, ["2.125", "many"]),
        ([2.125, 3], {"decimal": ",", "text_columns": ["x"]}, ["2.125", "3"]),
    ],
)
def test_a_number_in_a_workbook_is_not_parsed_again(cells, options, expected):
    pd.DataFrame({"x": cells, "y": 1.125}).to_excel(buffer := io.BytesIO(), index=False)
    table = read(buffer.getvalue(), **options)
    assert table.to_dict("list") == {"x": expected, "y": [1.125] * len(cells)}


def test_int96_dates_far_from_today_keep_their_year():
    dates = [datetime.datetime(1, 1, 1), datetime.datetime(2500, 6, 1, 12)]
    frame = pd.DataFrame({"x": np.array(dates, "datetime64[us]")})
    frame.to_parquet(
        buffer := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read(buffer.getvalue())["x"].tolist() == dates


@pytest.mark.parametrize(
    ("writer", "option", "value"),
    [
        ("to_csv", "sheet", "Sales"),
        ("to_excel", "delimiter", ";"),
        ("to_parquet", "header_line", 2),
        ("to_parquet", "encoding", "latin-1"),
    ],
)
def test_an_option_that_the_format_has_no_use_for_gives_a_notice(writer, option, value):
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 4]})
    getattr(frame, writer)(buffer := io.BytesIO(), index=False)
    with pytest.warns(DataWarning, match=f"{option} .* was ignored"):
        assert_frame_equal(read(buffer.getvalue(), **{option: value}), frame)


@pytest.mark.parametrize(
    ("cells", "expected", "message"),
    [
        (["7%", "(5)", "−2", "1e3"], [0.07, -5, -2, 1000], r"'\(5\)'.*not read as a percentage"),
        (["1", "1-", "2", "2-"], [1, -1, 2, -2], "'1-'.*read as -1. If it is a grade"),
        (
            ["24/01/31", "24/02/15", "24/03/01"],
            [*pd.to_datetime(["2031-01-24", "2015-02-24", "2001-03-24"])],
            "read as 2031-01-24. If it is 2024-01-31",
        ),
    ],
)
def test_a_value_that_may_mean_something_else_gives_one_notice(cells, expected, message):
    with pytest.warns(DataWarning, match=message) as notices:
        assert read("\n".join(["x", *cells]))["x"].tolist() == expected
    with pytest.warns(DataWarning, match=message) as of_frame:
        Binarizer().fit({"x": cells})
    assert len(notices) == len(of_frame) == 1
