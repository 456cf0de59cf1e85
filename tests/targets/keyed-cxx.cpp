// Methods, references and exceptions, with arguments known by construction.
#include <stdexcept>

#include "case.h"

struct Request {
	int kind;
	const char *path;
};

struct Server {
	short port;
	OPAQUE long serve(const Request &request);
};

long Server::serve(const Request &request)
{
	if (request.kind == 2)
		throw std::runtime_error(request.path);
	return kept(request.kind + port);
}

int main()
{
	Server server{ 80 };
	const char *const paths[] = { "/", "/index", "/missing" };

	for (int i = 0; i < 10; i++) {
		try {
			server.serve(Request{ i % 3, paths[i % 3] });
		} catch (const std::exception &) {
		}
	}
}
