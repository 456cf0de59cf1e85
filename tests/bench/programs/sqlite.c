/*
 * sqlite ROWS: fills a table through a prepared statement, indexes it, and reads it back in a few
 * ways. sqlite3_bind_double() is called once a row, and by nothing else. Result: the whole time.
 */
#include <sqlite3.h>

#include "bench.h"

static void check(sqlite3 *db, int status, int expected)
{
	if (status != expected) {
		fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(db));
		exit(1);
	}
}

static void fill(sqlite3 *db, long rows)
{
	sqlite3_stmt *insert;
	char name[32];

	check(db, sqlite3_prepare_v2(db, "INSERT INTO parts VALUES (?, ?, ?)", -1, &insert, NULL),
	      SQLITE_OK);
	for (long row = 0; row < rows; row++) {
		snprintf(name, sizeof(name), "part %ld", row * 7919 % 1000);
		sqlite3_bind_int64(insert, 1, row);
		sqlite3_bind_text(insert, 2, name, -1, SQLITE_TRANSIENT);
		sqlite3_bind_double(insert, 3, (double)row * 1.5);
		check(db, sqlite3_step(insert), SQLITE_DONE);
		sqlite3_reset(insert);
	}
	sqlite3_finalize(insert);
}

static int ignore_row(void *context, int count, char **values, char **names)
{
	(void)context, (void)count, (void)values, (void)names;
	return 0;
}

static void execute(sqlite3 *db, const char *sql)
{
	check(db, sqlite3_exec(db, sql, ignore_row, NULL, NULL), SQLITE_OK);
}

int main(int argc, char **argv)
{
	long rows = number_argument(argc, argv, 1);
	sqlite3 *db;

	bench_begin();

	double start_ns = now_ns();
	int status = sqlite3_open(":memory:", &db);

	check(db, status, SQLITE_OK);
	execute(db, "CREATE TABLE parts(id INTEGER PRIMARY KEY, name TEXT, weight REAL); BEGIN");
	fill(db, rows);
	execute(db, "COMMIT; CREATE INDEX by_name ON parts(name);"
		    "SELECT name, count(*), sum(weight) FROM parts GROUP BY name ORDER BY 3 DESC;"
		    "UPDATE parts SET weight = weight * 2 WHERE name LIKE '%3';"
		    "SELECT upper(name), weight FROM parts WHERE id % 4 = 0");
	sqlite3_close(db);
	bench_end(now_ns() - start_ns);
	return 0;
}
