tactus_test(recon)
