"""Lists of defects as spreadsheets and scripts save them."""
import h5py
import numpy as np
import pytest

import raw_files
from raw_files import tactus


def calibrate(folder, text, status=0):
    (folder / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return tactus("calibrate", raw_files.write_exchange(folder / "frames.h5"), "--defect-map", folder / "list.csv",
                  "-o", folder / "panel.h5", status=status)


def defects(folder, text):
    calibrate(folder, text)
    with h5py.File(folder / "panel.h5") as file:
        return file["calibration/defects"][:] != 0


@pytest.mark.parametrize("text", [
    "17,20\n5,30", "17 20\n5;30 # hot\n", "(17, 20)\n(5, 30)\n", "17,20,dead\n5,30,hot\n", "dead,17,20\nhot,5,30\n",
    "17,0;20,0\n5,0;30,0\n", "17.000,20.000\n5.000,30.000\n", "Panel 4343\n\n17,20\n5,30\n",
    "sep=;\r\nx;y;gain\r\n17;20;0,25\r\n5;30;1,5\r\n;;\r\n",
    "Defects by row, column\nx,y\n17,20\n5,30\n",
    "Panel 7\nSize,48,32\n,,\nx,y,kind\npx,px,\n17,20,dead\n\n# later\n5,30,hot\n",
    ",x,y\n0,17.0,20.0\n1,5.0,30.0\n", "#,x,y\n1,17,20\n2,5,30\n", "row,x,y\n1,17,20\n2,5,30\n",
    "# row col\n2.0e+01 1.7e+01\n3.0e+01 5.0e+00\n", "Pixel Y  Pixel X\n20  17\n30  5\n",
    'note,PixelY,PixelX,Age (h)\n"a, ""b""\n1,2,3",20,17,9\n5" off #2,30,5,9\n',
    '"# from the vendor, 2024",\n"x","y"\n"17","20"\nx,y\n5,30\n', "| x | y |\n|---|---|\n| 17 | 20 |\n| 5 | 30 |\n",
    "Zeile;Spalte;Größe\n20;17;1\n30;5;1\n".encode("cp1252"), "x\ty\r\n17\t20\r\n5\t30\r\n".encode("utf-16"),
    "x\ty\r17\t20\r5\t30", "Dead pixels\n17 20\n5 30\n", "Panel A,\n17,20\n5,30\n",
    "# Rows: 32, Columns: 48\n17,20\n5,30\n", "# X-ray panel: dead rows and columns\n17,20\n5,30\n",
    *(f"{names}\n20,17\n30,5\n" for names in [
        "rowidx,colidx", "PIXELY,PIXELX", "r,c", "Line,Pixel", "Vertical,Horizontal", "Fila,Columna",
        "# Bad pixels (row, column)", "# order: y, x", "# row,col\n# exported by QA"]),
    "No,X,Y\n1,17,20\n2,5,30\nTotal,22,50\nMean,11,25\n", "x,y\n17,20\n5,30\nTotal,2\n",
    "x,y,kind (dead; hot)\n17,20,dead\n5,30,hot\n",
    "kind,x,y\ndead,17,20\nmean,5,30\n", "x,y,note\n17,20,next to a column\n5,30,row 30\n",
    "x,y,length\n17,20,1\n5,30,1\n", "x,y,x_end,y_end\n17,20,17,20\n5,30,,\n",
    "x (1-based),y (1-based)\n18,21\n6,31\n", "# Coordinates count from 1.\n18,21\n6,31\n",
    "# Measured from 1 May\nx (0-based),y (0-based)\n17,20\n5,30\n"])
def test_a_list_gives_its_pixels(tmp_path, text):
    assert np.argwhere(defects(tmp_path, text)).tolist() == [[20, 17], [30, 5]]


@pytest.mark.parametrize("text", ["column 5\nrow 7\n17,20\n", "x,y,kind\n5,,column\n,7,row\n17,20,dead\n",
                                  "Panel A\ncolumn 5\nkind;y;x\nrow;7;\nhot;20;17\n",
                                  "Type,X,Y\nPixel,17,20\nColumn,5,0\nDead row,0,7\n"])
def test_a_list_gives_whole_lines(tmp_path, text):
    expected = np.zeros((32, 48), bool)
    expected[:, 5] = expected[7] = expected[20, 17] = True
    assert np.array_equal(defects(tmp_path, text), expected)


@pytest.mark.parametrize("mark", [",", ".", " ", "\u00a0", "\u202f", "'"])
def test_thousands_may_be_set_apart(tmp_path, mark):
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        for name, level in ("data", 5000), ("data_white", 9000), ("data_dark", 100):
            file[f"exchange/{name}"] = np.full((2, 16, 1200), level, "u2")
    (tmp_path / "list.csv").write_text(f'x,y\n"1{mark}000",3\n"1{mark}100",7\n17,9\n', encoding="utf-8")
    words = "calibrate", tmp_path / "frames.h5", "--defect-map", tmp_path / "list.csv", "-o", tmp_path / "panel.h5"
    tactus(*words)
    with h5py.File(tmp_path / "panel.h5") as file:
        assert np.argwhere(file["calibration/defects"][:]).tolist() == [[3, 1000], [7, 1100], [9, 17]]
    (tmp_path / "list.csv").write_text("x,y\n1.100,7.000\n")
    assert "whole numbers" in tactus(*words, status=1)


@pytest.mark.parametrize("text, cause", [
    ("i,j\n17,20\n", "'x,y'"), ("Panel A\nfirst second\n# by QA\n17 20\n", "'x,y'"),
    ("# The row and the column of each pixel\n20,17\n", "'y,x'"), ("x,y,length\n5,3,10\n", "each pixel"),
    ("x,y,x_end,y_end\n5,3,8,3\n", "each pixel"), ("Type,X,Y\nColumn,5,9\n", "'column X'"),
    ("x (1-based),y\n0,3\n", "count from 1"),
    ("1,17,20\n2,5,30\n", "name further columns"), ('"x" "y"\n"1" 17 20\n', "more columns than the heading"),
    ("x1,y1,x2,y2\n1,2,3,4\n", "name one column x"), ("x_mm,y_mm\n1,2\n", "in pixels"),
    ("x,y,width,height\n1,2,3,4\n", "each pixel of an area"), ("l7,20\n5,30\n", "line 1"),
    ("colum 5\n5,30\n", "line 1"), ("x,y\n17,\n", "line 2"), ("x,y\n###,20\n", "line 2"), (",x,y\n0,,20\n", "line 2"),
    ('x,y,note\n1,2,"a\nb"\n1.5,2,\n', "line 4"), ("Nothing to see\n", "lists no defects"),
    ("17,20,dead\nx, y of dead pixels\n", "put the names above"),
    (b"PK\3\4\x14\0\6\0", "save a spreadsheet as CSV")])
def test_a_line_that_may_be_a_defect_is_never_passed_over(tmp_path, text, cause):
    assert cause in calibrate(tmp_path, text, status=1)
