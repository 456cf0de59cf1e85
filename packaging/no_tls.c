/*
 * Debian's libmicrohttpd.a refers to GnuTLS, which cannot be linked statically there. pmbpf serves
 * no TLS, so the library calls only these two. The linker points the others at abort().
 */
int gnutls_global_init(void);
void gnutls_global_deinit(void);

int gnutls_global_init(void)
{
	return 0;
}

void gnutls_global_deinit(void)
{
}
