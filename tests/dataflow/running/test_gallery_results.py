"""Gallery flows against results that are worked out here, by hand or in plain Python."""

import random
from collections import defaultdict
from datetime import date
from statistics import mean
from unittest.mock import ANY

import pytest


def records(names, *rows):
    return [dict(zip(names.split(","), row, strict=True)) for row in rows]


def test_movies_by_genre_and_year(gallery):
    flow, dice = gallery("AggregateMoviesDataFlow"), random.Random(7)
    genres = ["Drama", "Drama|War", "Comedy|Drama|War", "War"]
    movies = [
        (f"Film {n}", dice.choice(genres), str(dice.randint(1948, 1954)), str(score))
        for n, score in enumerate(dice.sample(range(10, 100), 80))
    ]
    flow.fill("MoviesADLS", records("title,genres,year,Rotton Tomato", *movies))
    groups = defaultdict(list)
    for title, genre, year, score in movies:
        if int(year) > 1950:
            groups[genre.split("|")[0], year].append((int(score), title))

    flow.run()
    flow.run()

    assert flow.sql("SELECT * FROM ADF_Lab_Sink ORDER BY 1, 2") == [
        (*key, pytest.approx(mean(s for s, _ in films)), max(films)[1], min(films)[1], len(films))
        for key, films in sorted(groups.items())
    ]


def test_the_year_comes_out_of_a_movie_s_title(gallery):
    flow = gallery("MovieDemo")
    flow.fill("Movies", records("movieId,title,genres", ("1", "Weir, The (1995)", "Drama")))
    flow.run()
    assert flow.lines("demo")[2:] == [["1", "Weir, The ", "Drama", "1995"]]


def test_distinct_rows_keeps_each_movie_s_first(gallery):
    flow = gallery("DistinctRows")
    flow.fill("MoviesCSV", records("movie,title", (2, "b"), (1, "a"), (2, "later"), (1, "too")))
    flow.run()
    header, *lines = flow.lines("mycontainer/output")
    assert header == ["movie", "title", "genres", "year", "Rating", "Rotton Tomato"]
    assert sorted(line[:2] for line in lines) == [["1", "a"], ["2", "b"]]


def test_dedupe_scores_people_who_sound_alike(gallery):
    flow = gallery("dedupeProb2")
    people = records(
        "Emp ID,First Name,Last Name,Phone No. ,Zip",
        ("1", "Robert", "Hill", "555-1", "10"),  # R163
        ("2", "Rupert", "Hill", "555-1", "10"),  # R163, with the phone and zip of 1
        ("3", "Robert", "Hall", "555-3", "30"),  # R163
        ("4", "Mary", "Stone", "555-4", "40"),  # M623
        ("5", "Marie", "Stein", "555-5", "40"),  # M623, with the zip of 4
        ("6", "Quinn", "Ash", "555-1", "10"),  # Q520
    )
    flow.fill("sourceName", people)

    flow.run()

    def scores(file):
        header, *lines = flow.files.read_text(f"mycontainer/output/dupes/{file}").splitlines()
        assert header == "phone,acctnum,fullname,zip,matchscore"
        return {line.split(",")[1]: int(line.split(",")[-1]) for line in lines}

    # 50 for a shared sound. The last of a group gets 25 for its phone, and 25 for its zip.
    assert scores("dupes.csv") == {"2": 100, "5": 75}
    assert scores("nodupes.csv") == {"1": 50, "3": 50, "4": 50, "6": 0}


def test_the_fact_loader_totals_each_day_and_finds_the_current_employee(gallery):
    flow = gallery("DF-FactLoader")
    staff = [(1, "old", 0), (1, "one", 1), (2, "two", 1)]
    flow.fill("DimEmployee", records("EmpID,surrogatekey,iscurrent", *staff))
    facts = [("1", "3", "30", "d1"), ("1", "4", "45", "d1"), ("1", "8", "80", "d2")]
    facts += [("2", "1", "5", "d1"), ("9", "2", "7", "d1"), ("x", "6", "6", "d1")]
    flow.fill("Facts", records("employeeID,Hours,Amount,ProjDate", *facts))

    flow.run()

    columns = "employeeID, ProjDate, TotalHours, TotalAmount, surrogatekey"
    assert flow.sql(f"SELECT {columns} FROM FactTable2 ORDER BY 1, 2") == [
        (1, "d1", 7, 75, "one"),
        (1, "d1", 7, 75, "one"),
        (1, "d2", 8, 80, "one"),
        (2, "d1", 1, 5, "two"),
        (9, "d1", 2, 7, None),
    ]


def test_the_employee_dimension_closes_old_rows_and_adds_new_ones(gallery):
    flow = gallery("DimEmployeeLoader2")
    names = "EmpID,surrogatekey,Role,EndDate,iscurrent"
    flow.fill(
        "DimEmployees",
        records(names, (1, "k1", "Clerk", None, 1), (2, "k2", "Cook", date(2030, 1, 1), 1)),
    )
    arrivals = [("1", "Chief", "F", "03/31/2026"), ("3", "Smith", "G", ""), ("", "None", "", "")]
    arrivals = [(*row, "01/31/2026") for row in arrivals]
    flow.fill("Employees1", records("EmpID,Role,Function,EndDate,StartDate", *arrivals))

    flow.run()

    assert flow.sql(f"SELECT {names} FROM DimEmp ORDER BY EmpID, iscurrent") == [
        (1, "k1", "Clerk", "2026-03-31", 0),
        (1, "k1", "Chief", "2026-03-31", 1),
        (2, "k2", "Cook", "2030-01-01", 1),
        (3, ANY, "Smith", None, 1),
    ]
    assert flow.files.list("mycontainer") == []


def test_the_generic_type_2_dimension(gallery):
    table = {"Table": "Players"}
    by_step = {"GenericInput": {"Folder": "in"}, "ExistingDimensionTable": table}
    flow = gallery("GenericSCDType2", datasetParameters=by_step | {"DimensionTableSink": table})
    # It compares hashes, and those of a CSV file's values are hashes of text.
    flow.sql(
        "CREATE TABLE Players ([Key] int, ID varchar(9), Player varchar(9), Team varchar(9),"
        " Salary varchar(9), Active int, ActiveStartTime datetime2, ActiveEndTime datetime2);"
        "INSERT Players VALUES (4, 1, 'Ann', 'Red', 10, 1, '2020-01-01', NULL),"
        " (7, 2, 'Bo', 'Red', 20, 1, '2020-01-01', NULL)"
    )
    arrivals = [(1, "Ann", "Red", 10), (2, "Bo", "Blue", 20), (3, "Cy", "Red", 30)]
    flow.fill("GenericInput", records("ID,Player,Team,Salary", *arrivals))

    assert flow.run()["DimensionTableSink"]["rowsWritten"] == 3
    assert flow.run()["DimensionTableSink"]["rowsWritten"] == 0

    ended = "IIF(ActiveEndTime IS NULL, 0, 1)"
    assert flow.sql(f"SELECT [Key], ID, Team, Active, {ended} FROM Players ORDER BY 1") == [
        (4, "1", "Red", 1, 0),
        (7, "2", "Red", 0, 1),
        (8, "2", "Blue", 1, 0),
        (9, "3", "Red", 1, 0),
    ]


def test_the_generic_type_1_dimension(gallery):
    steps = ("ExistingMembers", "SetMaxKey", "sink1", "sink2")
    by_step = {step: {"tablename": "DimProducts"} for step in steps}
    flow = gallery(
        "scdT1Generic", datasetParameters=by_step | {"NewMembers1": {"filename": "p.csv"}}
    )
    flow.sql(
        "CREATE TABLE DimProducts (ProductID int, Name varchar(9), ProductNumber varchar(9),"
        " _Inserted datetime2, _LastUpdated datetime2, DWhash varchar(64));"
        "INSERT DimProducts VALUES (5, 'Gate', 'P-1', '2020-01-01', '2020-01-01', NULL),"
        " (6, 'Rack', 'P-2', '2020-01-01', '2020-01-01', NULL)"
    )
    lines = [
        (1, key, "", "", "", name)
        for key, name in (("P-1", "Gate"), ("P-3", "Vane"), ("P-4", "Weir"))
    ]
    flow.fill("NewMembers1", records("a,b,c,d,e,f", *lines))

    flow.run()

    touched = "IIF(YEAR(_Inserted) > 2020, 1, 0)"
    touched += ", IIF(YEAR(_LastUpdated) > 2020, 1, 0) AS u, LEN(DWhash) AS h"
    assert flow.sql(
        f"SELECT ProductID, ProductNumber, Name, {touched} FROM DimProducts ORDER BY 1"
    ) == [
        (5, "P-1", "Gate", 0, 1, 64),
        (6, "P-2", "Rack", 0, 0, None),
        (7, "P-3", "Vane", 1, 1, None),
        (8, "P-4", "Weir", 1, 1, None),
    ]
