/* Weak, so that cgo can link its trial program without the Go side. */
__attribute__((weak)) long callBack(long x);

long outer(long x)
{
	return callBack(x) + 1;
}
