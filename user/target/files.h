/* What an open file tells about the program that it is. */
#pragma once

/* The path of an open file, without links. Allocated. */
char *files_path(int fd);

/* The interpreter that a script's first line names, allocated; NULL for any other file. */
char *files_interpreter(int fd);
