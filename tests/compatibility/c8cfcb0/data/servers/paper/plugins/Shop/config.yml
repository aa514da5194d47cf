price: 3
