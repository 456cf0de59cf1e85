// Spends the given milliseconds in hotFunction, which main calls through middle.
'use strict';

function hotFunction(seed) {
	let sum = seed;

	for (let i = 0; i < 200000; i++)
		sum = (Math.imul(sum, 31) + i) | 0;
	return sum;
}

function middle(seed) {
	return hotFunction(seed) + 1;
}

function main(ms) {
	const until = process.cpuUsage().user + 1000 * ms;
	let sum = 0;

	while (process.cpuUsage().user < until)
		sum = middle(sum);
}

main(Number(process.argv[2]));
