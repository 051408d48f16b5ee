"""What share of the Sun's photons can lift an electron across silicon's band gap? By drawing, and by integrating."""

from sampler_cli import RatioOfUniforms, describe

PLANCK = {"density": "E**2/(exp(E/(k*T))-1)", "domain": (0, None), "params": {"k": 8.617333262e-5, "T": 5772}}
BAND_GAP = 1.12  # eV

energies = RatioOfUniforms(**PLANCK).sample(10**6, seed=1)
exact = describe(**PLANCK)

print(f"mean energy:   {energies.mean():.3f} eV drawn, {exact.mean:.3f} eV exact")
print(f"above the gap: {(energies > BAND_GAP).mean():.3f} drawn, {1 - exact.distribution.cdf(BAND_GAP):.3f} exact")
