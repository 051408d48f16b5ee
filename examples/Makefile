# Needs only `sampler` on the PATH. Try: make -j
# A failed or interrupted run leaves no file behind, so make never takes a partial result for a finished one.
# One seed serves all: random streams are keyed by the request too, so different requests are independent. Two runs
# of the very same request need two seeds.

COMMON := --seed 1 --quiet
INVERSE_GAMMA := t**-3.5*exp(-1/(2*t))
PLANCK := E**2/(exp(E/(k*T))-1)
DALITZ := (1/((s-0.6)**2+0.0133)+0.3/((t-0.79)**2+0.002))*(s*t*(3.5-s-t)>0.4)

.DELETE_ON_ERROR:
.PHONY: all classroom clean

all: classroom out/photons.npy out/dalitz.npy out/spectrum.csv out/regression.csv out/slow.csv out/fast.csv
all: out/ages.csv out/stars.csv out/measured.csv

classroom: out/normal.csv out/quartic.csv out/fifth-power.csv out/fifth-power-fan.png out/chain.csv

out:
	mkdir -p $@

out/normal.csv: | out
	sampler box-muller -n 1e4 $(COMMON) -o $@ --plot out/normal.png

out/quartic.csv: | out
	sampler rou --density "exp(-x**4)" --envelope box -n 1e4 $(COMMON) \
		-o $@ --plot out/quartic.png --plot-region out/quartic-box.png

out/fifth-power.csv: | out
	sampler rou --density "exp(-abs(x)**5/2)" --envelope box -n 1e4 $(COMMON) \
		-o $@ --plot out/fifth-power.png --plot-region out/fifth-power-box.png

out/fifth-power-fan.png: | out
	sampler rou --density "exp(-abs(x)**5/2)" $(COMMON) -o /dev/null --plot-region $@

# The textbook chain: every step of one chain, with proposals from a uniform.
out/chain.csv: | out
	sampler metropolis --density "$(INVERSE_GAMMA)" --domain 0:3 --proposal "uniform(0,3)" \
		--start 0.3 --chains 1 --thin 1 --burn-in 0 -n 2e4 $(COMMON) \
		-o $@ --plot out/chain-histogram.png --plot-chain out/chain.png

# Energies in eV of the photons from a black body as hot as the Sun.
out/photons.npy: | out
	sampler rou --density "$(PLANCK)" --param k=8.617333262e-5 --param T=5772 --domain 0: -n 1e6 $(COMMON) \
		-o $@ --plot out/photons.png

# A Dalitz plot: two crossing resonances in the squared masses s and t, inside a model of the kinematic boundary.
out/dalitz.npy: | out
	sampler rou --density "$(DALITZ)" --vars s,t --domain s=0:3.5 --domain t=0:3.5 -n 1e6 $(COMMON) \
		-o $@ --plot out/dalitz.png

out/spectrum.csv: spectrum.csv | out
	sampler rou --table $< -n 1e5 $(COMMON) -o $@ --plot out/spectrum.png

# Ages at death under a Gompertz-Makeham hazard, with 0.4% dying at birth.
out/ages.csv: | out
	sampler invert --hazard "5e-4+3e-5*exp(age/10)" --domain 0: --atom 0=0.004 --points stratified -n 1e4 $(COMMON) \
		-o $@ --plot out/ages.png

# A straight line with unknown noise s: flat priors on a and b, and 1/s on s.
out/regression.csv: line.csv | out
	sampler metropolis --log-density "sum(-(response-a-b*dose)**2/(2*s**2)-log(s))-log(s)" \
		--data $< --vars a,b,s --domain s=0: -n 1e4 $(COMMON) -o $@ --plot out/regression.png

# Common random numbers: with one seed and one stream, row i of each file is the same quantile of its own density.
out/slow.csv: | out
	sampler invert --density "t*exp(-t)" --domain 0: --stream service $(COMMON) -o $@

out/fast.csv: | out
	sampler invert --density "t*exp(-1.2*t)" --domain 0: --stream service $(COMMON) -o $@

# A Plummer sphere: each star's radius, its speed at that radius, and the part of it along the line of sight.
# Make sees only the last stage of a pipe, unless the shell is told to fail with any.
out/stars.csv: SHELL := bash
out/stars.csv: .SHELLFLAGS := -o pipefail -c
out/stars.csv: | out
	sampler rou --density "r**2/(1+r**2)**2.5" --domain 0: -n 1e5 $(COMMON) | \
		sampler rou --each - --density "v**2*(1/sqrt(1+r**2)-v**2/2)**3.5" --domain 0: $(COMMON) | \
		sampler transform --each - "vz=v*(2*u-1)" $(COMMON) -o $@

# Photons from a tabulated spectrum, weighted by a detector's efficiency, each then blurred by its resolution.
out/measured.csv: SHELL := bash
out/measured.csv: .SHELLFLAGS := -o pipefail -c
out/measured.csv: spectrum.csv | out
	sampler rou --table flux=$< --density "flux(E)*(1-exp(-E/20))" -n 1e4 $(COMMON) | \
		sampler rou --each - --density "dnorm(seen, E, 0.1*sqrt(E))" $(COMMON) -o $@

clean:
	rm -rf out
